"""`doctor`."""

from argparse import ArgumentParser, Namespace
from collections import Counter

from dsh_steward.worker.cli import exits, inputs, options, output, submitting
from dsh_steward.worker.operations.doctor.findings import Finding
from dsh_steward.worker.operations.doctor.survey import Survey
from dsh_steward.worker.requests.repairing import Repair

LISTED_NOTICES = 10  # of each kind


def configure(parser: ArgumentParser) -> None:
    options.job(parser, doctor)
    parser.add_argument("--fix", action="store_true", help="make the repairs that lose nothing")


def doctor(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments, recover=arguments.fix)
    if arguments.fix:
        status = submitting.run(arguments, steward, Repair())
        if not (arguments.json or arguments.dry_run) and steward.home.quarantine.exists():
            output.say(f"The originals are in {steward.home.quarantine}. Restart dsh if it is running.")
        return status
    with output.progress("Checking sessions") as update:
        survey = Survey(steward.home, update)
    findings = survey.findings
    if arguments.json:
        output.as_json(findings)
    else:
        _print(findings, len(survey.copies))
    return exits.FAILED if any(finding.severity != "notice" for finding in findings) else exits.DONE


def _print(findings: list[Finding], sessions: int) -> None:
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding.kind] += 1
        if finding.severity != "notice" or seen[finding.kind] <= LISTED_NOTICES:
            output.say(f"{finding.severity.upper()}  {finding.file}")
            subject = f" ({finding.session_id})" if finding.kind == "stale-id" else ""
            for label, text in (
                ("cause", finding.cause + subject),
                ("cost", finding.cost),
                ("remedy", finding.remedy),
            ):
                output.say(f"  {label + ':':<8}{text}")
    counts = Counter(finding.severity for finding in findings)
    damage = counts["fatal"] + counts["damage"]
    verdict = f"{damage} found, {counts['fatal']} of which stop dsh" if damage else "none"
    output.say(f"Checked {sessions} sessions. Damage: {verdict}. Notices: {counts['notice']}.")
