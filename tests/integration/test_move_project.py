"""`move --from`, with no dsh running."""

import fcntl
import os
import tomllib

from tests.support import homes


def sidebar(home):
    """Each workspace's folder, title and members, in order."""
    registry = home.registry()
    workspaces = [registry["tables"]["workspaces"][key] for key in registry["global"]["workspaceIds"]]
    return [
        (os.path.relpath(each["path"], home.base), each["title"], each["sessionIds"]) for each in workspaces
    ]


def retitle(home, project, title):
    registry = home.registry()
    key = home.attach(home.project(project), [], registry)
    registry["tables"]["workspaces"][key]["title"] = title
    home.save_registry(registry)
    return key


def settings_text(home):
    return (home.root / "steward/config.toml").read_text()


def limits(home):
    return tomllib.loads(settings_text(home)).get("workspaces", {})


def folders(home, *ids):
    return [os.path.relpath(home.header(each)["cwd"], home.base) for each in ids]


def working_in(home, project, directory):
    change = ("working-directory/change", {"cwd": home.project(directory)})
    return home.add(project, events=[*homes.turn(1, "hi"), change])


def test_the_whole_tree_moves_with_its_workspaces_and_settings_and_one_undo_brings_it_back(home, steward):
    outside, by_hand = home.add("first"), [home.add("mono", days=days) for days in (1, 3, 2)]
    sibling, inner = home.add("mono-tools"), home.add("mono/apps/商店")
    across, away = working_in(home, "mono/apps/商店", "mono/libs"), working_in(home, "mono", "first")
    in_worktree = home.add_child(by_hand[0], "mono/.agents/worktrees/fix")
    elsewhere, visiting = home.add_child(by_hand[0], "first"), home.add_child(outside, "mono/libs")
    shop = retitle(home, "mono/apps/商店", "The shop")
    retitle(home, "mono/docs", "Empty")
    home.mark(archived=[by_hand[1]], pinned=[inner])
    mono, platform = home.project("mono"), str(home.base / "platform")
    home.configure(
        f'# never sweep this\n[workspaces."{mono}"]\nexclude = true\n\n'
        f"[workspaces.{shop}]\nmax_sessions = 7\n\n[workspaces.mono-tools]\nidle_days = 900\n"
    )
    everyone = [*by_hand, inner, across, away, in_worktree, elsewhere, visiting, sibling, outside]
    before, was_in, snapshot = sidebar(home), folders(home, *everyone), home.snapshot()
    os.rename(mono, platform)

    preview = steward.json("move", "--from", mono, "--to", platform, "--dry-run")["results"]
    assert home.snapshot() == snapshot and mono in limits(home)
    report = steward.json("move", "--from", mono, "--to", platform)
    assert sorted(map(str, report["results"])) == sorted(map(str, preview))

    def renamed(path):
        return path if path == "mono-tools" else path.replace("mono", "platform")

    assert folders(home, *everyone) == list(map(renamed, was_in))
    assert sidebar(home) == [(renamed(path), renamed(title), members) for path, title, members in before]
    assert [home.events(each)[-1]["data"]["cwd"] for each in (across, away)] == [
        f"{platform}/libs",
        home.project("first"),
    ]
    assert (home.archived(), home.registry()["global"]["pinnedSessionIds"]) == ({by_hand[1]}, [inner])
    assert f'# never sweep this\n[workspaces."{platform}"]\nexclude = true' in settings_text(home)
    own = {"mono-tools": {"idle_days": 900}}
    assert limits(home) == own | {platform: {"exclude": True}, f"{platform}/apps/商店": {"max_sessions": 7}}

    steward("undo", report["job"])  # before the folder has its old name again
    assert folders(home, *everyone) == was_in and sidebar(home) == before
    assert home.events(across)[-1]["data"]["cwd"] == f"{mono}/libs"
    assert limits(home) == own | {mono: {"exclude": True}, f"{mono}/apps/商店": {"max_sessions": 7}}
    assert home.assert_dsh_would_accept() == set(everyone)


def test_a_move_into_a_workspace_that_is_in_use_merges_and_the_undo_parts_them_again(home, steward):
    moving, no_counterpart, resident = home.add("old", days=2), home.add("old/only-here"), home.add("new")
    retitle(home, "old", "Mine")
    home.configure("[workspaces.Mine]\nexclude = true\nidle_days = 5\n\n[workspaces.new]\nidle_days = 9\n")
    old, new, before = home.project("old"), home.project("new"), sidebar(home)

    report = steward.json("move", "--from", old, "--to", new)
    assert "no such folder" in next(
        each["reason"] for each in report["results"] if each["id"] == no_counterpart
    )
    assert sidebar(home) == [
        ("new", "Mine", [resident, moving]),
        ("old/only-here", "only-here", [no_counterpart]),
    ]
    of_old = {old: {"exclude": True, "idle_days": 5}}  # its folder is still there
    assert limits(home) == of_old | {new: {"exclude": True, "idle_days": 9}}

    steward("undo", report["job"])
    assert sidebar(home) == before and limits(home) == of_old | {new: {"idle_days": 9}}


def test_both_places_stay_out_of_sweeps_while_a_busy_session_holds_the_move_up(home, steward):
    busy, *others = (home.add("old", days=days) for days in (50, 60, 70))
    old, new = home.project("old"), str(home.base / "new")
    home.attach(f"{old}/removed", [])
    home.configure("idle_days = 1\n[workspaces.old]\nexclude = true\n[workspaces.removed]\nidle_days = 3\n")
    os.rename(old, new)
    os.symlink(new, old)
    with (home.folder(busy) / "session.lock").open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        job = steward.json("move", "--from", old, "--to", new, "--patience", 0, status=3)["job"]
        assert (home.members(old), set(home.members(new))) == ([busy], set(others))
        assert steward.json("sweep", "--dry-run")["results"] == []
    steward("jobs", "wait", job)
    assert sidebar(home) == [("new", "new", [*reversed(others), busy])]
    assert limits(home) == {new: {"exclude": True}}


def test_a_project_moves_into_its_own_subfolder_and_from_windows_with_its_subfolders(home, steward):
    top, already = home.add("mono"), home.add("mono/app")
    windows = [home.add(cwd=cwd, attach=False) for cwd in ("c:\\Code\\p\\app", "C:\\code\\p-tools")]
    steward("move", "--from", home.project("mono"), "--to", home.project("mono/app"))
    steward("move", "--from", "C:\\code\\p", "--to", home.project("mono"))
    assert folders(home, top, already, windows[0]) == ["mono/app"] * 3
    assert home.header(windows[1])["cwd"] == "C:\\code\\p-tools"
    assert [(path, set(members)) for path, _, members in sidebar(home)] == [
        ("mono/app", {top, already, windows[0]})
    ]
