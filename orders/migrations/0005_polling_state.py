import django.db.models.deletion
from django.db import migrations, models

# Each of the order's columns, and its name in the new table.
MOVED = {
    "tracking": "is_enabled",
    "next_check_at": "next_check_at",
    "search_until": "search_until",
    "failures": "failures",
    "failed_at": "failed_at",
    "doubts": "mismatch_count",
    "is_in_doubt": "needs_review",
    "last_error": "last_error",
    "awaits_venue": "awaits_venue",
    "missing_from_list": "missing_from_list",
    "fills_due_at": "fills_due_at",
    "fill_imports": "fill_imports",
}
COPY = f"""
    INSERT INTO orders_pollingstate (order_id, account_id, {", ".join(MOVED.values())})
    SELECT id, account_id, {", ".join(MOVED)} FROM orders_order
"""
INDEXES = {"orders_to_check": "next_check_at", "orders_lacking_fills": "fills_due_at"}


class Migration(migrations.Migration):
    dependencies = [("access", "0002_demo_account"), ("orders", "0004_plain_names")]

    operations = [
        *(migrations.RemoveIndex("order", name) for name in INDEXES),
        migrations.CreateModel(
            name="PollingState",
            fields=[
                (
                    "order",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="polling",
                        serialize=False,
                        to="orders.order",
                    ),
                ),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.account",
                    ),
                ),
                ("is_enabled", models.BooleanField(default=True, verbose_name="tracking")),
                ("next_check_at", models.DateTimeField(null=True)),
                ("search_until", models.DateTimeField(null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("failed_at", models.DateTimeField(null=True)),
                ("mismatch_count", models.PositiveIntegerField(default=0)),
                ("needs_review", models.BooleanField(default=False)),
                ("last_error", models.TextField(blank=True)),
                ("awaits_venue", models.BooleanField(default=False)),
                ("missing_from_list", models.BooleanField(default=False)),
                ("fills_due_at", models.DateTimeField(null=True)),
                ("fill_imports", models.PositiveIntegerField(default=0)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q((f"{field}__isnull", False)),
                        fields=["account", field],
                        name=name,
                    )
                    for name, field in INDEXES.items()
                ]
            },
        ),
        migrations.RunSQL(COPY),
        *(migrations.RemoveField("order", name) for name in MOVED),
    ]
