import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.lookups
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("orders", "0001_initial"),
        ("riskguard", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="order",
            name="decision",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="riskguard.decision",
            ),
        ),
        migrations.AddField(
            model_name="order",
            name="trader",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="fill",
            name="order",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="fills", to="orders.order"
            ),
        ),
        migrations.AddField(
            model_name="cancellation",
            name="order",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="cancellations",
                to="orders.order",
            ),
        ),
        migrations.AddField(
            model_name="orderevent",
            name="actor",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="orderevent",
            name="order",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="events",
                to="orders.order",
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(fields=["status", "account"], name="orders_orde_status_497117_idx"),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                fields=["trader", "created_at"], name="orders_orde_trader__f8cbc6_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                fields=["account", "created_at"], name="orders_orde_account_a90513_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("next_check_at__isnull", False)),
                fields=["account", "next_check_at"],
                name="orders_to_check",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.UniqueConstraint(
                fields=("trader", "idempotency_key"), name="one_order_per_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        [
                            "preview",
                            "lapsed",
                            "blocked",
                            "withdrawn",
                            "submitting",
                            "unknown",
                            "submitted",
                            "open",
                            "filled",
                            "canceled",
                            "expired",
                            "rejected",
                            "not_placed",
                        ],
                    )
                ),
                name="known_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("limit_price__isnull", True), ("order_type", "market")),
                    models.Q(("limit_price__isnull", False), ("order_type", "limit")),
                    _connector="OR",
                ),
                name="only_limits_have_a_price",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.CheckConstraint(
                condition=django.db.models.lookups.GreaterThan(
                    django.db.models.functions.comparison.Cast("quantity", models.FloatField()), 0
                ),
                name="quantity_above_zero",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    django.db.models.lookups.GreaterThanOrEqual(
                        django.db.models.functions.comparison.Cast("filled", models.FloatField()), 0
                    ),
                    django.db.models.lookups.LessThanOrEqual(
                        django.db.models.functions.comparison.Cast("filled", models.FloatField()),
                        django.db.models.functions.comparison.Cast("quantity", models.FloatField()),
                    ),
                ),
                name="filled_within_quantity",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ["blocked", "lapsed", "preview"]),
                    models.Q(("client_order_id__isnull", False), ("decision__isnull", False)),
                    _connector="OR",
                ),
                name="sent_only_after_a_decision",
            ),
        ),
        migrations.AddConstraint(
            model_name="fill",
            constraint=models.UniqueConstraint(
                fields=("account", "symbol", "exchange_order_id", "exchange_fill_id"),
                name="each_fill_once",
            ),
        ),
    ]
