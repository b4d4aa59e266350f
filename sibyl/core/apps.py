from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate


class CoreConfig(AppConfig):
    name = "sibyl.core"
    verbose_name = "Audit"

    def ready(self) -> None:
        from sibyl.core import cache, connections

        connection_created.connect(connections.replace_if_dead)
        pre_migrate.connect(cache.suspend, sender=self)
        post_migrate.connect(cache.resume, sender=self)
