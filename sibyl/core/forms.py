from django.forms import BaseForm

from sibyl.core.errors import Problem


def show_problem(form: BaseForm, problem: Problem) -> None:
    """Put it beside its field or, if the form has no such field, at the top."""
    form.add_error(problem.field if problem.field in form.fields else None, problem.detail)
