"""`status`, `panel`, `bridge` and `trash list`."""

from argparse import Namespace

from worker.cli import exits, inputs, output

DEFAULT_CHECKS = ("redis", "worker", "watcher")


def status(arguments: Namespace) -> int:
    from worker.jobs import health

    found = health.check(inputs.open_home(arguments))
    if arguments.json:
        output.as_json(found)
    else:
        lines = {
            "Home": f"{found.home} (id {found.home_id})",
            "Redis": f"up, at {found.redis}" if found.redis else f"down: {found.redis_problem}",
            "Workers": found.workers or "none; `dsh-steward run` starts everything",
            "Watchers": found.watchers or "none",
            "Bridge": found.bridge,
            "Queues": ", ".join(f"{name} {depth}" for name, depth in found.queues.items()) or "unknown",
            "Jobs": ", ".join(f"{count} {state}" for state, count in found.jobs.items())
            or "none outstanding",
        }
        for label, text in lines.items():
            output.say(f"{label:<10}{text}")
        for job in found.waiting:
            output.say(f"{'Waiting':<10}{job.id} ({job.kind}): {job.waiting_for}")
        if found.waiting and not found.workers:
            output.say("That is as of the last try. `dsh-steward run` or `jobs wait JOB` tries again.")
    return exits.FAILED if found.failing().intersection(arguments.check or DEFAULT_CHECKS) else exits.DONE


def panel(arguments: Namespace) -> None:
    from worker.web import address

    home = inputs.open_home(arguments).home
    found = address.read(home)
    if arguments.json:
        output.as_json(found)
        return
    import webbrowser

    output.say(found["url"])
    webbrowser.open(address.launcher(home, found["url"]).as_uri())


def install_bridge(arguments: Namespace) -> None:
    _set_bridge(arguments, True, "added to", "is already in")


def uninstall_bridge(arguments: Namespace) -> None:
    _set_bridge(arguments, False, "removed from", "is not in")


def _set_bridge(arguments: Namespace, wanted: bool, done: str, unchanged: str) -> None:
    from worker.operations import bridge

    steward = inputs.open_home(arguments)
    changed = bridge.set_installed(steward, wanted, dry_run=arguments.dry_run)
    if arguments.json:
        output.as_json({"changed": changed})
    else:
        words = f"{'would be' if arguments.dry_run else 'was'} {done}" if changed else unchanged
        output.say(f"The bridge {words} {steward.home.patch_file}.")


def list_trash(arguments: Namespace) -> None:
    from worker.operations import trash

    entries = trash.entries(inputs.open_home(arguments).home)
    if arguments.json:
        fields = ("id", "title", "cwd", "bytes", "deleted_at")
        output.as_json([{field: getattr(entry, field) for field in fields} for entry in entries])
    elif entries:
        rows = [
            (each.id, each.title, each.cwd, output.when(each.deleted_at), output.size(each.bytes))
            for each in entries
        ]
        output.table(("ID", "TITLE", "FROM", "DELETED", "SIZE"), rows, flexible=("FROM", "TITLE"))
    else:
        output.note("The trash is empty.")
