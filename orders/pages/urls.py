from django.urls import path

from orders.pages import cancel, limits, monitor, ticket, wallet

urlpatterns = [
    path("", ticket.ticket, name="ticket"),
    path("market/", ticket.market_panel, name="market-panel"),
    path("recent/", ticket.recent_orders, name="recent-orders"),
    path("orders/", monitor.monitor, name="monitor"),
    path("orders/example/", monitor.example, name="example"),
    path("orders/<uuid:order_id>/", monitor.detail, name="order"),
    path("orders/<uuid:order_id>/review/", ticket.review, name="review"),
    path("orders/<uuid:order_id>/refresh/", monitor.refresh, name="refresh"),
    path("orders/<uuid:order_id>/tracking/", monitor.tracking, name="tracking"),
    path("orders/<uuid:order_id>/cancel/", cancel.start, name="cancel"),
    path("orders/<uuid:order_id>/cancel/<uuid:cancel_id>/", cancel.review, name="cancel-review"),
    path("limits/", limits.limits, name="limits"),
    path("wallet/", wallet.wallet, name="wallet"),
]
