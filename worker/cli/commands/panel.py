"""`panel`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, output


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, panel)


def panel(arguments: Namespace) -> None:
    from dsh_steward.worker.web import address

    home = inputs.open_home(arguments).home
    found = address.read(home)
    if arguments.json:
        output.as_json(found)
        return
    import webbrowser

    output.say(found["url"])
    webbrowser.open(address.launcher(home, found["url"]).as_uri())
