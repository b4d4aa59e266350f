from typing import Any

from django.core.management import CommandError

from sibyl.access.encryption import current_keys, unseal


def require_the_servers_key(apps: Any, schema_editor: Any) -> None:
    """Refuse to encrypt second factors under a key that the server may not have."""
    if not apps.get_model("otp_totp", "TOTPDevice").objects.exclude(key="encrypted").exists():
        return
    keys = current_keys()
    accounts = apps.get_model("access", "Account").objects.exclude(sealed_credentials="")
    if unreadable := sorted(a.pk for a in accounts if unseal(a.sealed_credentials, keys) is None):
        raise CommandError(
            f"No key here opens the keys of {', '.join(unreadable)}, so nothing was changed: "
            "the upgrade would encrypt second factors under a key that the server may lack. "
            "Run this again with the server's SIBYL_CREDENTIALS_KEY or credentials.key. "
            "If that key is lost, first replace or remove those accounts' keys in the old version."
        )
