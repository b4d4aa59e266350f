"""The forms of a user's life: signing in, the second factor, tokens and groups."""

from benchmarks.forms.person import People, Person, new_name
from tests.support.authenticator import code_for

FIRST, SECOND = "a first long password", "a second long password"


def join_and_leave(people: People) -> None:
    name, owner = new_name(), people.owner
    owner.open("/security/users/").press("Invite", name=name)
    user = Person(people).open(owner.text("#link"))
    user.press("Save and sign in", new_password1=FIRST, new_password2=FIRST)
    user.open("/security/password/")
    user.press(
        "Change the password", old_password=FIRST, new_password1=SECOND, new_password2=SECOND
    )
    user.open("/security/enrol/").press("Turn it on", code=code_for(user.text("#key")))
    code = user.text(".codes code")
    user.open("/security/").press("Replace the recovery codes", code=code)
    code = user.text(".codes code")
    user.press("Sign out").press("Sign in", username=name, password=SECOND)
    user.press("Continue", code=code).open("/security/time-zone/").press("Save")

    user.open("/security/tokens/").press("Create token", name="Reports")
    user.open("/security/tokens/").press("Revoke").press("Create token", name=name)
    owner.open("/admin/access/token/").follow(owner.text("#result_list tbody a")).press("Revoke")

    owner.open("/security/users/").follow(name).press("End the lockout")
    owner.press("Reset the second factor").press("Reset the password")
    owner.open("/admin/access/user/").follow(name).press("Save", is_trader=False)


def keep_groups(people: People) -> None:
    owner, name = people.owner.open("/admin/auth/group/add/"), new_name()
    owner.press("Save", name=name).follow(name).press("Save", name=f"{name}s")
    owner.follow(name).follow("Delete").press("Yes, I.m sure")


PARTS = (join_and_leave, keep_groups)
