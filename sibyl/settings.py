from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from platformdirs import user_data_dir

from sibyl.core.memory import share_one_heap
from sibyl.environment import (
    count_setting,
    database_setting,
    is_loopback,
    keys_setting,
    origin_setting,
    switch_setting,
    venue_urls,
)
from sibyl.home import open_home, stored_secret
from sibyl.logs import log_format

# Here, because every process loads this before it starts a thread, such as a connection pool's.
share_one_heap()
django_stubs_ext.monkeypatch()
env = environ.Env()

SIBYL_HOME = open_home(Path(env.str("SIBYL_HOME", "") or user_data_dir("sibyl", False)))
SIBYL_URL = origin_setting("SIBYL_URL")
# Whether other machines can reach the pages. `sibyl serve` also turns it on, by its --host.
SIBYL_EXPOSED = not is_loopback(urlsplit(SIBYL_URL).hostname or "localhost")
SIBYL_PREVIEWS_PER_MINUTE = count_setting("SIBYL_PREVIEWS_PER_MINUTE", 1200)
SIBYL_PREVIEWS_PER_DAY = count_setting("SIBYL_PREVIEWS_PER_DAY", 20_000)
SIBYL_VENUE_URLS = venue_urls()
SIBYL_ALLOW_LIVE_TRADING = env.str("SIBYL_ALLOW_LIVE_TRADING", "").strip().lower() == "true"
SIBYL_ALERT_URLS = env.str("SIBYL_ALERT_URLS", "").split()
SIBYL_WEBHOOK_HOSTS = [
    host.strip("[]")
    for host in env.str("SIBYL_WEBHOOK_HOSTS", "").lower().replace(",", " ").split()
]
SIBYL_STREAMS = switch_setting("SIBYL_STREAMS", default=True)
SIBYL_CHECKS = env.str("SIBYL_CHECKS", "").replace(",", " ").split()
SIBYL_PLUGINS = SIBYL_HOME / "plugins"
SECRET_KEY = env.str("SIBYL_SECRET_KEY", "") or stored_secret(
    SIBYL_HOME / "secret.key", size_bytes=48
)
SIBYL_CREDENTIALS_KEYS = keys_setting("SIBYL_CREDENTIALS_KEY")
SIBYL_CREDENTIALS_FILE = SIBYL_HOME / "credentials.key"
if not SIBYL_CREDENTIALS_KEYS:
    stored_secret(SIBYL_CREDENTIALS_FILE)
SIBYL_LOG = log_format()

DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if SIBYL_URL:
    ALLOWED_HOSTS.append(urlsplit(SIBYL_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [SIBYL_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SIBYL_URL.startswith("https:")
if SIBYL_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(SIBYL_URL).netloc
    SECURE_REDIRECT_EXEMPT = [r"^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        **dict.fromkeys(["default-src", "base-uri", "frame-ancestors"], ("'none'",)),
        **dict.fromkeys(
            ["script-src", "style-src", "img-src", "connect-src", "form-action"], ("'self'",)
        ),
    }
}
# Cookies ignore the port, so the default names would clash with other apps on loopback.
SESSION_COOKIE_NAME = "sibyl_session"
CSRF_COOKIE_NAME = "sibyl_csrf"
SESSION_COOKIE_AGE = 12 * 60 * 60
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 1024

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "django_otp",
    "django_otp.plugins.otp_totp",
    "ninja",
    "sibyl",
    "sibyl.core",
    "sibyl.access",
    "riskguard",
    "paper",
    "orders",
]
MIDDLEWARE = [
    "sibyl.access.middleware.PlainOnLoopback",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "sibyl.core.middleware.limit_body",
    "sibyl.core.middleware.refuse_nul",
    "sibyl.core.middleware.api_errors_as_json",
    "sibyl.access.repeated_forms.OncePerForm",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "sibyl.access.time_zones.use_own_time_zone",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "sibyl.access.middleware.SecondFactorGuard",
    "sibyl.access.middleware.ReportDroppedForm",
    "sibyl.access.lockouts.RememberBrowser",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "sibyl.urls"

DATABASES = {"default": database_setting(SIBYL_HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "access.User"
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 10},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "sibyl.access.sign_ins.PasswordAudit"},
]
PASSWORD_RESET_TIMEOUT = 24 * 60 * 60
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "ticket"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
# Lock out by username only. Behind a proxy all users share an IP address, so the IP lockout that
# axes recommends would lock out everyone.
AXES_LOCKOUT_PARAMETERS = ["username"]
SILENCED_SYSTEM_CHECKS = ["axes.W006"]
AXES_USERNAME_CALLABLE = "sibyl.access.lockouts.name_tried"
AXES_LOCKOUT_CALLABLE = "sibyl.access.lockouts.locked_out_page"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
# The audit trail has the sign-ins.
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
OTP_TOTP_ISSUER = "Sibyl"

# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["sibyl.core.templatetags.formats"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "django.template.context_processors.tz",
                "sibyl.access.pages.layout",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

TIME_ZONE = "UTC"
USE_I18N = False
FORMAT_MODULE_PATH = "sibyl.formats"

if redis_url := env.str("REDIS_URL", ""):
    CELERY_BROKER_URL = redis_url
    CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_timeout": 10.0, "socket_connect_timeout": 5.0}
    CELERY_TASK_DEFAULT_QUEUE = "sibyl"
else:
    CELERY_BROKER_URL = "memory://localhost/"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"polling_interval": 0.1}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_POOL = "solo"
CELERY_WORKER_CONCURRENCY = 1
CELERY_WORKER_PREFETCH_MULTIPLIER = 0
CELERY_TASK_IGNORE_RESULT = True
# Ticks expire so that they do not pile up behind a slow one. With Redis, the longer expiry allows
# for clock skew between machines.
CELERY_BEAT_SCHEDULE = {
    "track": {"task": "track", "schedule": 0.5, "options": {"expires": 10 if redis_url else 1}}
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "sibyl.logs.AsJson"}, "text": {"()": "sibyl.logs.AsText"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": SIBYL_LOG}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "orders.journal": {"level": "INFO" if SIBYL_LOG == "json" else "WARNING"},
        "axes": {"level": "ERROR"},
        # At more verbose levels, these libraries log keys and signed URLs.
        "ccxt": {"level": "WARNING"},
        "apprise": {"level": "CRITICAL"},
        "urllib3": {"level": "ERROR"},
    },
}
