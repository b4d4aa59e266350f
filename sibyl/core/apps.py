from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "sibyl.core"
    verbose_name = "Audit"
