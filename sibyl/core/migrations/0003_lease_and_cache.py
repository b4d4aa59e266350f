from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("core", "0002_install_and_triggers")]

    operations = [
        migrations.CreateModel(
            name="CacheVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.CharField(max_length=36)),
            ],
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                ("key", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("holder", models.UUIDField(null=True)),
                ("free_at", models.DateTimeField()),
                ("turns", models.PositiveBigIntegerField(default=0)),
                ("failures", models.PositiveIntegerField(default=0)),
            ],
        ),
    ]
