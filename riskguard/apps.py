from django.apps import AppConfig


class RiskguardConfig(AppConfig):
    name = "riskguard"
    verbose_name = "Risk gate"
