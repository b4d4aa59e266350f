from django.urls import path

from orders.pages import accounts, cancel, history, limits, monitor, replace, ticket, wallet

urlpatterns = [
    path("", ticket.ticket, name="ticket"),
    path("market/", ticket.market_panel, name="market-panel"),
    path("tracking/", monitor.tracking_state, name="tracking-state"),
    path("recent/", ticket.recent_orders, name="recent-orders"),
    path("orders/", monitor.monitor, name="monitor"),
    path("orders/example/", monitor.example, name="example"),
    path("orders/<uuid:order_id>/", monitor.detail, name="order"),
    path("orders/<uuid:order_id>/review/", ticket.review, name="review"),
    path("orders/<uuid:order_id>/refresh/", monitor.refresh, name="refresh"),
    path("orders/<uuid:order_id>/tracking/", monitor.tracking, name="tracking"),
    path("orders/<uuid:order_id>/change/", replace.change, name="change"),
    path("orders/<uuid:order_id>/cancel/", cancel.start, name="cancel"),
    path("orders/<uuid:order_id>/cancel/<uuid:cancel_id>/", cancel.review, name="cancel-review"),
    path("orders/<uuid:order_id>/reconcile/", monitor.reconcile, name="reconcile"),
    path("history/", history.history, name="history"),
    path("history/fills.csv", history.export, name="history-export"),
    path("connect/", accounts.new, name="connect"),
    path("accounts/", accounts.index, name="accounts"),
    path("accounts/<slug:account_id>/", accounts.detail, name="account"),
    path("accounts/<slug:account_id>/imports/", accounts.imports, name="account-imports"),
    path("accounts/<slug:account_id>/test/", accounts.test, name="account-test"),
    path("accounts/<slug:account_id>/activate/", accounts.activate, name="account-activate"),
    path("accounts/<slug:account_id>/<slug:action>/", accounts.change, name="account-change"),
    path("limits/", limits.limits, name="limits"),
    path("wallet/", wallet.wallet, name="wallet"),
]
