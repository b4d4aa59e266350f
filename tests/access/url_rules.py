"""What every URL answers four visitors, when the order, account or token in it is Alice's.

A rule is the answers to a stranger, another trader, Alice's read token and an officer.
"""

SIGN_IN = "sign-in"

PUBLIC = (200, 200, 200, 200)
SIGNED_IN = (SIGN_IN, 200, SIGN_IN, 200)
HERS = (SIGN_IN, 404, SIGN_IN, 200)
HERS_TO_CHANGE = (SIGN_IN, 404, SIGN_IN, 302)
TRADERS = (SIGN_IN, 200, SIGN_IN, 404)

API_READ = (401, 200, 200, 200)
API_READ_HERS = (401, 404, 200, 200)
API_CHANGE_HERS = (401, 404, 403, 200)
API_SEND = (401, 404, 403, 403)
API_OFFICERS = (401, 403, 403, 200)


def office(answer):
    return (SIGN_IN, 403, SIGN_IN, answer)


def admin_pages(model, *, see=200, add=403, row_actions=True):
    """An officer deletes nothing. An action that does not exist is a 404 once past the door."""
    row = f"GET admin/{model}/<object_id>/"
    return {
        f"GET admin/{model}/": office(see),
        f"GET admin/{model}/add/": office(add),
        row: office(302),
        f"{row}change/": office(see),
        f"{row}history/": office(see),
        f"{row}delete/": office(403),
        **({f"{row}act/<name>/": office(404)} if row_actions else {}),
    }


RULES = {
    "GET healthz": PUBLIC,
    "GET metrics": API_OFFICERS,
    "GET sign-in/": PUBLIC,
    "GET welcome/<uidb64>/<token>/": PUBLIC,
    "POST sign-out/": (SIGN_IN, SIGN_IN, SIGN_IN, SIGN_IN),
    "GET sign-in/code/": (SIGN_IN, 302, SIGN_IN, 302),
    "GET security/": SIGNED_IN,
    "GET security/enrol/": SIGNED_IN,
    "GET security/password/": SIGNED_IN,
    "GET security/users/": office(403),
    "GET security/users/<user_id>/": office(403),
    "GET security/tokens/": SIGNED_IN,
    "POST security/tokens/<token_id>/revoke/": (SIGN_IN, 404, SIGN_IN, 404),
    # Trading
    "GET ": (SIGN_IN, 200, SIGN_IN, 302),
    "GET market/": TRADERS,
    "GET chart/": TRADERS,
    "GET desk/": SIGNED_IN,
    "GET recent/": TRADERS,
    "GET limits/": TRADERS,
    "GET tracking/": SIGNED_IN,
    "GET wallet/": SIGNED_IN,
    "GET history/": SIGNED_IN,
    "GET history/fills.csv": SIGNED_IN,
    "GET orders/": SIGNED_IN,
    "GET orders/example/": SIGNED_IN,
    "GET orders/<order_id>/": HERS,
    "GET orders/<order_id>/review/": HERS_TO_CHANGE,
    "POST orders/<order_id>/refresh/": HERS_TO_CHANGE,
    "POST orders/<order_id>/tracking/": HERS_TO_CHANGE,
    "POST orders/<order_id>/reconcile/": HERS_TO_CHANGE,
    "GET orders/<order_id>/change/": HERS_TO_CHANGE,
    "POST orders/<order_id>/cancel/": HERS_TO_CHANGE,
    "GET orders/<order_id>/cancel/<cancel_id>/": (SIGN_IN, 404, SIGN_IN, 404),
    "GET orders/<order_id>/draft/": (SIGN_IN, 404, SIGN_IN, 403),
    "GET orders/<order_id>/approval/": HERS_TO_CHANGE,
    "GET orders/<order_id>/room/": HERS_TO_CHANGE,
    "GET kill/": office(200),
    "GET kill/mine/": SIGNED_IN,
    "GET kill/<kill_id>/": HERS,
    "POST kill/<kill_id>/rest/": HERS_TO_CHANGE,
    "POST kill/<kill_id>/stop/": HERS_TO_CHANGE,
    "GET connect/": SIGNED_IN,
    "GET accounts/": SIGNED_IN,
    "GET accounts/<account_id>/": HERS,
    "GET accounts/<account_id>/imports/": HERS,
    "POST accounts/<account_id>/test/": HERS,
    "GET accounts/<account_id>/activate/": office(200),
    "POST accounts/<account_id>/<action>/": HERS_TO_CHANGE,
    # The API
    "GET api/v1/": (404, 404, 404, 404),
    "GET api/v1/docs": PUBLIC,
    "GET api/v1/openapi.json": PUBLIC,
    "POST api/v1/exchange-orders/preview": API_SEND,
    "POST api/v1/orders": API_SEND,
    "POST api/v1/exchange-orders/<order_id>/confirm": API_SEND,
    "POST api/v1/exchange-orders/<order_id>/replace/preview": API_SEND,
    "GET api/v1/exchange-orders": API_READ,
    "GET api/v1/exchange-orders/monitor": API_READ,
    "GET api/v1/exchange-orders/example": API_READ,
    "GET api/v1/exchange-orders/<order_id>": API_READ_HERS,
    "POST api/v1/exchange-orders/<order_id>/refresh": API_READ_HERS,
    "POST api/v1/exchange-orders/<order_id>/recover": API_READ_HERS,
    "POST api/v1/exchange-orders/<order_id>/reconcile": API_READ_HERS,
    "POST api/v1/exchange-orders/<order_id>/tracking": API_CHANGE_HERS,
    "POST api/v1/exchange-orders/<order_id>/cancel/preview": API_CHANGE_HERS,
    "POST api/v1/exchange-orders/<order_id>/cancel": (401, 404, 403, 404),
    "POST api/v1/exchange-orders/discovery": API_CHANGE_HERS,
    "POST api/v1/exchange-orders/<order_id>/approve": (401, 403, 403, 409),
    "POST api/v1/exchange-orders/<order_id>/decline": (401, 404, 403, 409),
    "POST api/v1/exchange-orders/<order_id>/room": API_SEND,
    "POST api/v1/kills/preview": (401, 200, 403, 403),
    "GET api/v1/kills/<kill_id>": API_READ_HERS,
    "POST api/v1/kills/<kill_id>/preview": API_CHANGE_HERS,
    "POST api/v1/kills/<kill_id>/confirm": API_SEND,
    "POST api/v1/kills/<kill_id>/stop": (401, 404, 403, 409),
    "GET api/v1/risk/requests": API_OFFICERS,
    "POST api/v1/risk/requests/<request_id>/grant": API_OFFICERS,
    "POST api/v1/risk/requests/<request_id>/decline": (401, 403, 403, 409),
    "GET api/v1/positions": API_READ,
    "GET api/v1/accounts": API_READ,
    "GET api/v1/accounts/<connection_id>/markets": API_READ_HERS,
    "GET api/v1/accounts/<connection_id>/balances": API_READ_HERS,
    "GET api/v1/accounts/<connection_id>/quote": API_READ_HERS,
    "GET api/v1/accounts/<connection_id>/imports": API_READ_HERS,
    "GET api/v1/fills": API_READ,
    "POST api/v1/fills/import": API_CHANGE_HERS,
    "POST api/v1/fills/import/stop": API_CHANGE_HERS,
    "GET api/v1/paper/balances": API_READ,
    "POST api/v1/paper/prices": API_OFFICERS,
    "GET api/v1/risk/status": API_READ_HERS,
    "GET api/v1/risk/checks": API_READ,
    "POST api/v1/risk/check": API_SEND,
    "POST api/v1/risk/decisions/<decision_id>/release": API_SEND,
    "GET api/v1/risk/limits": API_OFFICERS,
    "POST api/v1/risk/limits": API_OFFICERS,
    "DELETE api/v1/risk/limits/<limit_id>": API_OFFICERS,
    "GET api/v1/risk/freezes": API_OFFICERS,
    "POST api/v1/risk/freezes": API_OFFICERS,
    "DELETE api/v1/risk/freezes/<freeze_id>": API_OFFICERS,
    # The risk office
    "GET admin/": office(200),
    "GET admin/login/": office(403),
    "POST admin/logout/": office(SIGN_IN),
    "POST admin/lift/<freeze_id>/": office(302),
    "GET admin/queue/": office(200),
    "GET admin/checks/": office(200),
    "GET admin/try/": office(200),
    "GET admin/password_change/": office(302),
    "GET admin/password_change/done/": office(200),
    "GET admin/autocomplete/": office(403),
    "GET admin/jsi18n/": office(200),
    "GET admin/r/<content_type_id>/<object_id>/": office(302),
    "GET admin/<app_label>/": office(200),
    "GET admin/<url>": office(404),
    "GET admin/core/auditevent/export.csv": office(200),
    **admin_pages("access/user", see=403, row_actions=False),
    **admin_pages("auth/group", see=403, row_actions=False),
    **admin_pages("access/token"),
    **admin_pages("core/alert"),
    **admin_pages("core/auditevent"),
    **admin_pages("orders/cancellation"),
    **admin_pages("orders/fill"),
    **admin_pages("orders/restorehold"),
    **admin_pages("orders/order"),
    **admin_pages("paper/hold"),
    **admin_pages("paper/pinnedprice", add=200),
    **admin_pages("riskguard/assignment", add=200),
    **admin_pages("riskguard/decision"),
    **admin_pages("riskguard/freeze", add=200),
    **admin_pages("riskguard/limit", add=200),
    **admin_pages("riskguard/profile", add=200),
    **admin_pages("riskguard/rate", add=200),
}
