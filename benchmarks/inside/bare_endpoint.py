"""The least that a confirmation could do: look up a token, commit an intent, commit an answer."""

import hashlib

from django.db import models
from django.http import HttpRequest
from ninja import NinjaAPI, Schema
from ninja.security import HttpBearer

from sibyl.access.models import Token


class Intent(models.Model):
    confirmation = models.CharField(max_length=200)
    status = models.CharField(max_length=20)

    class Meta:
        app_label = "benchmarks"

    def __str__(self) -> str:
        return self.confirmation


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        return Token.objects.filter(digest=hashlib.sha256(token.encode()).hexdigest()).first()


class ConfirmIn(Schema):
    confirmation: str


api = NinjaAPI(auth=Bearer(), urls_namespace="bare")


@api.post("/confirm")
def confirm(request: HttpRequest, body: ConfirmIn) -> dict[str, object]:
    # Outside a transaction, each statement is a commit.
    intent = Intent.objects.create(confirmation=body.confirmation, status="submitting")
    intent.status = "open"
    intent.save(update_fields=["status"])
    return {"id": intent.pk, "status": intent.status}
