from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orders", "0001_initial"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="killtarget",
            name="targets_untried",
        ),
        migrations.AddField(
            model_name="kill",
            name="alert_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="kill",
            name="is_asset",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="kill",
            name="stopped_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="kill",
            name="stopped_by",
            field=models.CharField(blank=True, max_length=150),
        ),
        migrations.AddField(
            model_name="killtarget",
            name="next_read_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="killtarget",
            name="tries",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="kill",
            name="level",
            field=models.CharField(
                blank=True,
                choices=[
                    ("halt", "Halt: no new orders"),
                    ("reduce_only", "Reduce only: exits still pass"),
                ],
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="kill",
            name="symbol",
            field=models.CharField(
                blank=True,
                help_text="Such as BTC/USDT, or BTC for every market that has it as base or quote.",
                max_length=50,
                verbose_name="market or asset",
            ),
        ),
    ]
