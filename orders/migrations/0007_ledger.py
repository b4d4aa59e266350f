import django.db.models.deletion
import django.db.models.functions.comparison
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import sibyl.core.fields
import sibyl.core.models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0006_account_states"),
        ("orders", "0006_preview_count"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        # Postings are derived again, from the entries that the next migration writes.
        migrations.DeleteModel("Posting"),
        migrations.RemoveIndex("fill", "fills_to_post"),
        migrations.RemoveField("fill", "is_posted"),
        migrations.CreateModel(
            name="BalanceReading",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("asked_at", models.DateTimeField()),
                ("answered_at", models.DateTimeField()),
                ("totals", models.JSONField(encoder=sibyl.core.models.PlainEncoder)),
            ],
        ),
        migrations.CreateModel(
            name="Break",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("asset", models.CharField(max_length=50)),
                ("quantity", sibyl.core.fields.AmountField()),
                ("unexplained", sibyl.core.fields.AmountField()),
                ("found_at", models.DateTimeField()),
                (
                    "status",
                    models.CharField(
                        choices=[("open", "Open"), ("explained", "Explained")],
                        db_index=True,
                        default="open",
                        max_length=10,
                    ),
                ),
                ("is_dust", models.BooleanField(default=False, verbose_name="dust")),
                ("explanation", models.TextField(blank=True)),
                ("explained_by", models.CharField(blank=True, max_length=150)),
                ("explained_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="DailyPrice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("asset", models.CharField(max_length=50)),
                ("day", models.DateField()),
                ("ends_at", models.DateTimeField()),
                ("opening", sibyl.core.fields.AmountField()),
                ("closing", sibyl.core.fields.AmountField()),
                ("samples", models.JSONField(default=dict, encoder=sibyl.core.models.PlainEncoder)),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hash", models.CharField(editable=False, max_length=64)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("opening", "Opening"),
                            ("fill", "Fill"),
                            ("deposit", "Deposit"),
                            ("withdrawal", "Withdrawal"),
                            ("transfer", "Transfer"),
                            ("assignment", "Assignment"),
                            ("income", "Income"),
                            ("expense", "Expense"),
                            ("unexplained", "Unexplained"),
                        ],
                        max_length=12,
                    ),
                ),
                ("at", models.DateTimeField(verbose_name="time")),
                ("recorded_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("asset", models.CharField(max_length=50)),
                ("quantity", sibyl.core.fields.AmountField()),
                ("quote_asset", models.CharField(blank=True, max_length=50)),
                ("quote_quantity", sibyl.core.fields.AmountField(null=True)),
                ("fee", sibyl.core.fields.AmountField(null=True)),
                ("fee_asset", models.CharField(blank=True, max_length=50)),
                ("rate", sibyl.core.fields.AmountField(null=True)),
                ("cost", sibyl.core.fields.AmountField(null=True)),
                ("is_before_opening", models.BooleanField(default=False)),
                ("details", models.JSONField(default=dict, encoder=sibyl.core.models.PlainEncoder)),
                ("other_account", models.CharField(blank=True, max_length=40)),
                ("author", models.CharField(blank=True, max_length=150)),
                ("idempotency_key", models.CharField(blank=True, max_length=100)),
                ("note", models.TextField(blank=True)),
            ],
            options={
                "verbose_name": "ledger entry",
                "verbose_name_plural": "ledger entries",
            },
        ),
        migrations.CreateModel(
            name="Ledger",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("opened_at", models.DateTimeField(null=True)),
                ("repost_at", models.DateTimeField(null=True)),
                ("repost_after", models.BigIntegerField(default=0)),
                ("checked_at", models.DateTimeField(null=True)),
                ("agreed_at", models.DateTimeField(null=True)),
                ("last_error", models.TextField(blank=True)),
                ("last_break_at", models.DateTimeField(null=True)),
                ("movements_tried_at", models.DateTimeField(null=True)),
                ("movements_read_at", models.DateTimeField(null=True)),
                ("movements_error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Posting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("figures", models.JSONField(encoder=sibyl.core.models.PlainEncoder)),
            ],
        ),
        migrations.CreateModel(
            name="StablecoinQuote",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("venue", models.CharField(max_length=40)),
                ("mode", models.CharField(max_length=5)),
                ("asset", models.CharField(max_length=50)),
                ("price", sibyl.core.fields.AmountField()),
                ("is_against_usd", models.BooleanField()),
                ("read_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Transfer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("parcels", models.JSONField(default=list, encoder=sibyl.core.models.PlainEncoder)),
                ("needs_correction", models.BooleanField(db_index=True, default=False)),
            ],
        ),
        migrations.CreateModel(
            name="VenueMovement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("venue_id", models.CharField(max_length=200)),
                ("change", sibyl.core.fields.AmountField()),
                ("transaction_id", models.CharField(blank=True, db_index=True, max_length=200)),
            ],
        ),
        migrations.AddField(
            model_name="mark",
            name="has_market",
            field=models.BooleanField(default=True),
        ),
        migrations.AddField(
            model_name="position",
            name="figures",
            field=models.JSONField(default=dict, encoder=sibyl.core.models.PlainEncoder),
        ),
        migrations.AddField(
            model_name="position",
            name="opening_figures",
            field=models.JSONField(default=dict, encoder=sibyl.core.models.PlainEncoder),
        ),
        migrations.AddIndex(
            model_name="position",
            index=models.Index(
                fields=["account", "asset", "trader"], name="orders_posi_account_5550fe_idx"
            ),
        ),
        migrations.AddField(
            model_name="dailyprice",
            name="account",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="access.account",
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="fill",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="entries",
                to="orders.fill",
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="giver",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="of_break",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="entries",
                to="orders.break",
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="receiver",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="reverses",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="reversals",
                to="orders.entry",
            ),
        ),
        migrations.AddField(
            model_name="ledger",
            name="account",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="ledgers",
                to="access.account",
            ),
        ),
        migrations.AddField(
            model_name="ledger",
            name="trader",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="ledger",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="entries",
                to="orders.ledger",
            ),
        ),
        migrations.AddField(
            model_name="break",
            name="ledger",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="breaks",
                to="orders.ledger",
            ),
        ),
        migrations.AddField(
            model_name="balancereading",
            name="ledger",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="readings",
                to="orders.ledger",
            ),
        ),
        migrations.AddField(
            model_name="posting",
            name="entry",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="orders.entry",
            ),
        ),
        migrations.AddField(
            model_name="posting",
            name="position",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="orders.position",
            ),
        ),
        migrations.AddConstraint(
            model_name="stablecoinquote",
            constraint=models.UniqueConstraint(
                fields=("venue", "asset"), name="one_quote_per_stablecoin"
            ),
        ),
        migrations.AddField(
            model_name="transfer",
            name="arrival",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="transfer_in",
                to="orders.entry",
            ),
        ),
        migrations.AddField(
            model_name="transfer",
            name="departure",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="transfer_out",
                to="orders.entry",
            ),
        ),
        migrations.AddField(
            model_name="transfer",
            name="to_account",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="access.account"
            ),
        ),
        migrations.AddField(
            model_name="transfer",
            name="from_account",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="access.account"
            ),
        ),
        migrations.AddField(
            model_name="venuemovement",
            name="entry",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="movements",
                to="orders.entry",
            ),
        ),
        migrations.AddField(
            model_name="venuemovement",
            name="ledger",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="orders.ledger",
            ),
        ),
        migrations.AddConstraint(
            model_name="dailyprice",
            constraint=models.UniqueConstraint(
                fields=("account", "day", "asset"), name="one_price_a_day"
            ),
        ),
        migrations.AddConstraint(
            model_name="ledger",
            constraint=models.UniqueConstraint(
                models.F("account"),
                django.db.models.functions.comparison.Coalesce(
                    "trader", models.Value(0), output_field=models.BigIntegerField()
                ),
                name="one_ledger_each",
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                fields=["ledger", "at", "id"], name="orders_entr_ledger__6626ed_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                condition=models.Q(("fill", None)),
                fields=["ledger", "at"],
                name="entries_but_for_fills",
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                condition=models.Q(("rate", None)),
                fields=["ledger", "at"],
                name="entries_without_a_rate",
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                condition=models.Q(("of_break__isnull", False)),
                fields=["of_break"],
                name="entries_of_breaks",
            ),
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=models.UniqueConstraint(
                condition=models.Q(("reverses__isnull", False)),
                fields=("reverses",),
                name="reversed_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__gt", "")),
                fields=("author", "idempotency_key"),
                name="one_entry_per_key",
            ),
        ),
        migrations.AddIndex(
            model_name="balancereading",
            index=models.Index(
                fields=["ledger", "answered_at"], name="orders_bala_ledger__961d3f_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="posting",
            index=models.Index(
                fields=["position", "at", "entry"], name="orders_post_positio_7ffea5_idx"
            ),
        ),
        migrations.AddConstraint(
            model_name="venuemovement",
            constraint=models.UniqueConstraint(
                fields=("ledger", "venue_id"), name="each_movement_once"
            ),
        ),
    ]
