"""Codes from an authenticator app, and the recovery codes that stand in for it."""

import secrets

from django.conf import settings
from django.utils import timezone
from django_otp.oath import TOTP

from sibyl.access.encryption import current_keys, encrypt, unseal
from sibyl.access.models import Mode, RecoveryCode, SecondFactor, User
from sibyl.access.tokens import digest_of
from sibyl.core.audit import record
from sibyl.core.errors import Conflict, Invalid, TooMany
from sibyl.core.locks import write_lock

RECOVERY_CODES = 10
# Sixteen of these give 79 bits, too many to brute-force from a digest. Look-alikes are left out.
CODE_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
# Anyone who is entering codes already has the password, so repeated failures raise an alert.
FAILURES_BEFORE_ALERT = 5


def is_required_of(user: User) -> bool:
    if not settings.SIBYL_EXPOSED:
        return False
    return user.is_staff or (user.is_trader and user.accounts.filter(mode=Mode.LIVE).exists())


def device_of(user: User) -> SecondFactor | None:
    device: SecondFactor | None = SecondFactor.objects.filter(user=user).first()
    return device


def enrol(user: User, *, key: str, code: str) -> tuple[SecondFactor, list[str]]:
    """Store the key once a code shows that the app has it. Returns the recovery codes too."""
    totp, typed = TOTP(bytes.fromhex(key)), _bare(code)
    if not (_is_from_app(typed) and totp.verify(int(typed), tolerance=1)):
        raise _wrong_code()
    with write_lock():
        if device_of(user):
            raise Conflict("enrolled", "You have a second factor already.")
        device = SecondFactor.objects.create(
            user=user,
            name="app",
            key=SecondFactor.NO_PLAIN_KEY,
            sealed_key=encrypt(totp.key),
            last_t=totp.t(),
        )
        record("second_factor_enrolled", actor=user, subject=user)
        return device, _new_recovery_codes(user)


def verify(user: User, code: str) -> SecondFactor:
    """Verify and consume a TOTP or recovery code. Each failure doubles the wait before a retry."""
    with write_lock():
        device = device_of(user)
        if device is None:
            raise Conflict("not_enrolled", "You have no second factor.")
        may_try, refusal = device.verify_is_allowed()
        if not may_try:
            wait = refusal["locked_until"] - timezone.now()
            raise TooMany("too_many_codes", "After a wrong code, you must wait.", wait=wait)
        if _use_up(user, device, _bare(code)):
            record("second_factor_passed", actor=user, subject=user)
            return device
        is_alarming = device.throttling_failure_count == FAILURES_BEFORE_ALERT
        alert = f"Someone with the password of {user} is guessing codes" if is_alarming else None
        record("second_factor_failed", actor=user, subject=user, alert=alert)
    # Raise outside the transaction, so that the failure count is not rolled back.
    raise _wrong_code()


def renew_recovery_codes(user: User, *, code: str) -> list[str]:
    verify(user, code)
    with write_lock():
        record("recovery_codes_renewed", actor=user, subject=user)
        return _new_recovery_codes(user)


def remove(user: User, *, code: str) -> None:
    verify(user, code)
    clear_second_factor(user, actor=user)


def clear_second_factor(user: User, *, actor: object, alert: str | None = None) -> bool:
    """Return whether there was one."""
    with write_lock():
        user.recovery_codes.all().delete()
        deleted, _ = SecondFactor.objects.filter(user=user).delete()
        if deleted:
            record("second_factor_removed", actor=actor, subject=user, alert=alert)
    return bool(deleted)


def _use_up(user: User, device: SecondFactor, typed: str) -> bool:
    if _is_from_app(typed):
        device.bin_key = unseal(device.sealed_key, current_keys())
        if device.bin_key is None:
            detail = (
                "Your app's key was stored under another credentials.key, so its codes cannot be "
                "checked. Use a recovery code, or ask a superuser to reset your second factor."
            )
            raise Conflict("no_credentials", detail)
        return bool(device.verify_token(typed))
    deleted, _ = user.recovery_codes.filter(digest=digest_of(typed)).delete()
    if deleted:
        device.throttle_reset()
        left = user.recovery_codes.count()
        record("recovery_code_used", actor=user, subject=user, after={"left": left})
    else:
        device.throttle_increment()
    return bool(deleted)


def _new_recovery_codes(user: User) -> list[str]:
    codes = ["-".join(_four_letters() for _ in range(4)) for _ in range(RECOVERY_CODES)]
    user.recovery_codes.all().delete()
    RecoveryCode.objects.bulk_create(
        RecoveryCode(user=user, digest=digest_of(_bare(code))) for code in codes
    )
    return codes


def _four_letters() -> str:
    return "".join(secrets.choice(CODE_LETTERS) for _ in range(4))


def _bare(code: str) -> str:
    return "".join(code.lower().replace("-", " ").split())


def _is_from_app(typed: str) -> bool:
    return len(typed) == 6 and typed.isdecimal()


def _wrong_code() -> Invalid:
    return Invalid("wrong_code", "That code is wrong, or was used already.", field="code")
