from django.apps import AppConfig


class AccessConfig(AppConfig):
    name = "sibyl.access"

    def ready(self) -> None:
        from sibyl.access import sign_ins  # noqa: F401 (importing it connects its receivers)
