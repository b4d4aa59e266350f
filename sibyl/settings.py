from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from platformdirs import user_data_dir

from sibyl.environment import database_setting, keys_setting, origin_setting, venue_urls
from sibyl.home import open_home, stored_secret
from sibyl.logs import log_format

django_stubs_ext.monkeypatch()
env = environ.Env()

SIBYL_HOME = open_home(Path(env.str("SIBYL_HOME", "") or user_data_dir("sibyl", False)))
SIBYL_URL = origin_setting("SIBYL_URL")
SIBYL_VENUE_URLS = venue_urls()
SIBYL_ALLOW_LIVE_TRADING = env.str("SIBYL_ALLOW_LIVE_TRADING", "").strip().lower() == "true"
SIBYL_ALERT_URLS = env.str("SIBYL_ALERT_URLS", "").split()
SIBYL_CHECKS = env.str("SIBYL_CHECKS", "").replace(",", " ").split()
SIBYL_PLUGINS = SIBYL_HOME / "plugins"
SECRET_KEY = env.str("SIBYL_SECRET_KEY", "") or stored_secret(SIBYL_HOME / "secret.key")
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
    "django_htmx",
    "ninja",
    "sibyl",
    "sibyl.core",
    "sibyl.access",
    "riskguard",
    "paper",
    "orders",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "sibyl.core.middleware.limit_body",
    "sibyl.core.middleware.refuse_null_characters",
    "sibyl.core.middleware.api_errors_as_json",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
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
]
PASSWORD_RESET_TIMEOUT = 24 * 60 * 60
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "ticket"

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
# Without the expiry, ticks pile up behind a slow one.
CELERY_BEAT_SCHEDULE = {"track": {"task": "track", "schedule": 0.5, "options": {"expires": 1}}}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "sibyl.logs.AsJson"}, "text": {"()": "sibyl.logs.AsText"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": SIBYL_LOG}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "orders.journal": {"level": "INFO" if SIBYL_LOG == "json" else "WARNING"},
        # Below these levels, they print keys and signed URLs.
        "ccxt": {"level": "WARNING"},
        "apprise": {"level": "CRITICAL"},
        "urllib3": {"level": "ERROR"},
    },
}
