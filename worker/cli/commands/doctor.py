"""`doctor`."""

from argparse import ArgumentParser, Namespace
from collections import Counter

from dsh_steward.worker.catalog.verdicts import Verdicts
from dsh_steward.worker.cli import exits, inputs, options, output, submitting
from dsh_steward.worker.core import durable
from dsh_steward.worker.operations.doctor.findings import Finding, Kind
from dsh_steward.worker.operations.doctor.survey import Survey
from dsh_steward.worker.requests.repairing import Repair
from dsh_steward.worker.steward import Steward

LISTED_NOTICES = 10  # of each kind


def configure(parser: ArgumentParser) -> None:
    options.job(parser, doctor)
    parser.add_argument(
        "ids", nargs="*", metavar="ID", help='only these sessions; "-" reads them from a pipe'
    )
    parser.add_argument("--fix", action="store_true", help="repair what was found, and keep the originals")
    parser.add_argument(
        "--upgrade", action="store_true", help="judge for dsh 0.2.1, even if the home shows no sign of it"
    )
    parser.add_argument("--reread", action="store_true", help="read the logs that have not changed too")


def doctor(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments, recover=arguments.fix)
    names = inputs.ids(arguments) if arguments.ids else []
    if arguments.ids and not names:
        return exits.DONE  # an empty pipe must not mean the whole home
    if arguments.reread:
        Verdicts(steward.home).clear()
    if arguments.fix:
        return _fix(arguments, steward, Repair(names, arguments.upgrade))
    with output.progress("Checking sessions") as update:
        survey = Survey(steward, update, names=names, is_upgrading=arguments.upgrade)
    for _, refusal in survey.unclear_names():
        raise refusal
    findings = survey.findings
    if arguments.json:
        output.as_json(findings)
    else:
        _print(findings)
        output.say(_summary(findings, len(survey.copies)))
    return exits.FAILED if any(finding.severity != "notice" for finding in findings) else exits.DONE


def _fix(arguments: Namespace, steward: Steward, request: Repair) -> int:
    shelves = set(durable.listing(steward.home.quarantine))
    status = submitting.run(arguments, steward, request)
    for name in set() if arguments.json else set(durable.listing(steward.home.quarantine)) - shelves:
        output.say(f"The originals are in {steward.home.quarantine / name}.")
        output.say("Restart dsh if it still lists no session, or not these.")
    return status


def _print(findings: list[Finding]) -> None:
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding.kind] += 1
        if (
            finding.severity != "notice"
            or finding.kind == Kind.UPGRADE
            or seen[finding.kind] <= LISTED_NOTICES
        ):
            output.say(f"{finding.severity.upper()}  {finding.file}")
            lines = {"session": finding.session_id, "cause": finding.cause, "cost": finding.cost}
            for label, text in (lines | {"remedy": finding.remedy}).items():
                if text:
                    output.say(f"  {label + ':':<9}{text}")


def _summary(findings: list[Finding], sessions: int) -> str:
    counts = Counter(finding.severity for finding in findings)
    damage = counts["fatal"] + counts["damage"]
    verdict = f"{damage} found, {counts['fatal']} of which stop dsh" if damage else "none"
    refused = sum(finding.kind == Kind.UPGRADE for finding in findings)
    upgrade = f" Logs that dsh 0.1.1 reads and 0.2.1 will refuse: {refused}." if refused else ""
    return f"Checked {sessions} sessions. Damage: {verdict}. Notices: {counts['notice']}.{upgrade}"
