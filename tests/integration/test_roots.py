"""What dsh's patch files set: where it keeps its data, and the default permission."""

import json

import pytest


def patch(home, text, profile=None):
    folder = home.root / "profiles" / profile if profile else home.root
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cordis.patch.yml").write_text(text)


def sessions_at(root):
    return f"- id: session-persistence-jsonl\n  config:\n    root: {root}\n"


@pytest.mark.parametrize(("profile", "spelling"), [(None, "{}"), ("web", "!!js dshHomePath('elsewhere')")])
def test_the_configured_roots_are_followed(home, steward, profile, spelling):
    pinned, archived = home.add(), home.add()
    home.mark(pinned=[pinned], archived=[archived])
    old, home.sessions = home.sessions, home.sessions.rename(home.root / "elsewhere")
    (old / "--left-behind--").mkdir(parents=True)
    patch(home, sessions_at(spelling.format(home.sessions)), profile)
    before = home.registry()
    steward("doctor", "--fix")
    assert home.registry() == before
    steward("move", pinned, "--to", home.project("beta"))
    assert home.header(pinned)["cwd"] == home.project("beta")


@pytest.mark.parametrize("root", ["!!js process.env.STORE", "relative/path"])
def test_a_root_that_cannot_be_told_is_refused_until_it_is_set(home, steward, root):
    session = home.add()
    patch(home, sessions_at(root))
    assert "set sessions_root" in steward("archive", session, status=1).stderr
    home.configure(f"sessions_root = {json.dumps(str(home.sessions))}")
    steward("archive", session)


def test_a_worker_refuses_changes_once_the_roots_have_changed_under_it(home, steward):
    session = home.add()
    steward.serve("worker")
    patch(home, sessions_at(home.base / "new"))
    error = steward.error("archive", session, env={"DSH_STEWARD_SESSIONS_ROOT": str(home.sessions)})
    assert "restart dsh-steward" in error


def default_is(preset):
    return f"- id: permission\n  config:\n    defaultPreset: {preset}\n"


@pytest.mark.parametrize(
    ("layers", "last_made", "expected"),
    [
        ({}, "workspace-write", "workspace-write"),
        ({}, "read-only", "read-only"),  # as under DSH_PERMISSION_MODE
        ({}, "danger-full-access", "workspace-write"),
        ({"web": default_is("read-only")}, "workspace-write", "read-only"),
        ({None: default_is("danger-full-access")}, "read-only", "danger-full-access"),
        ({"web": default_is("danger-full-access"), "desktop": "[]"}, "read-only", "workspace-write"),
        ({None: default_is("!!js choose()")}, "workspace-write", "read-only"),
    ],
)
def test_with_dsh_stopped_a_new_session_gets_the_default_or_the_strictest(
    home, steward, layers, last_made, expected
):
    home.add(events=[("sandbox/mode", {"mode": last_made})])
    for profile, text in layers.items():
        patch(home, text, profile)
    created = steward.json("new", "alpha")["results"][0]["id"]
    assert [event["data"] for event in home.events(created)[:2]] == [{"preset": expected}, {"mode": expected}]


def test_a_folder_of_other_things_is_not_taken_for_a_home(steward, tmp_path):
    (tmp_path / "shop/src").mkdir(parents=True)
    assert "not a dsh home" in steward("list", "--home", tmp_path / "shop", status=1).stderr
    assert [each.name for each in (tmp_path / "shop").iterdir()] == ["src"]
