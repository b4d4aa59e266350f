from typing import Any

from cryptography.fernet import Fernet
from django.db import migrations

from sibyl.access.encryption import current_keys, unseal
from sibyl.access.migrations._credentials_key import require_the_servers_key


def encrypt_keys(apps: Any, schema_editor: Any) -> None:
    devices = apps.get_model("otp_totp", "TOTPDevice").objects.exclude(key="encrypted")
    second_factor = apps.get_model("access", "SecondFactor")
    accounts = apps.get_model("access", "Account").objects.all()
    for device in devices:
        # During a rotation, use the key that the venue keys are under: every process has that one.
        keys = current_keys()
        in_use = (k for k in keys if any(unseal(a.sealed_credentials, [k]) for a in accounts))
        sealed = Fernet(next(in_use, keys[0])).encrypt(bytes.fromhex(device.key)).decode()
        # A raw save adds only the child row, and leaves the device's own columns alone.
        second_factor(totpdevice_ptr_id=device.pk, sealed_key=sealed).save_base(raw=True)
    devices.update(key="encrypted")


def erase_old_copies(apps: Any, schema_editor: Any) -> None:
    """SQLite can keep overwritten values in unused parts of its file, which a backup copies."""
    has_keys = apps.get_model("access", "SecondFactor").objects.exists()
    if has_keys and schema_editor.connection.vendor == "sqlite":
        schema_editor.execute("VACUUM")
        schema_editor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class Migration(migrations.Migration):
    # VACUUM cannot run in a transaction. Both steps can be repeated after an interruption.
    atomic = False
    dependencies = [("access", "0003_second_factor")]
    operations = [
        # Again, as an interrupted upgrade may go on from another shell.
        migrations.RunPython(require_the_servers_key),
        migrations.RunPython(encrypt_keys, atomic=True),
        migrations.RunPython(erase_old_copies),
    ]
