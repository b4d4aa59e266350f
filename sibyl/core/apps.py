from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class CoreConfig(AppConfig):
    name = "sibyl.core"
    verbose_name = "Audit"

    def ready(self) -> None:
        from sibyl.core import cache

        pre_migrate.connect(cache.suspend, sender=self)
        post_migrate.connect(cache.resume, sender=self)
