"""Writes the tables of docs/mcp-rules.md from the catalogue. Run it after changing a rule."""

from pathlib import Path

from assay.protocols.mcp.protocol import REVISIONS
from assay.protocols.mcp.rules.catalogue import RULES, WATCHED

PAGE = Path(__file__).parents[3] / "docs/mcp-rules.md"
BEGIN, END = "<!-- Written by tests/formats/mcp/rules_page.py. -->\n", "<!-- End of the written part. -->\n"
LEVELS = {"must": "error", "should": "warning", "host": "host warning"}


def scope(rule):
    first, last = rule.revisions[0], rule.revisions[-1]
    left_out = [revision for revision in REVISIONS if first < revision < last and revision not in rule.revisions]
    if left_out:
        words = f"all but {', '.join(left_out)}"
    elif first == last:
        words = first
    elif last == REVISIONS[-1]:
        words = "all" if first == REVISIONS[0] else f"from {first}"
    else:
        words = f"up to {last}" if first == REVISIONS[0] else f"{first} to {last}"
    if len(rule.transports) == 1:
        words += ", HTTP" if rule.transports == ("http",) else ", stdio"
    return words


def table(rules):
    lines = ["| Rule | Level | Revisions | What a sound server does |", "|---|---|---|---|"]
    for rule in sorted(rules, key=lambda rule: rule.id):
        text = f"{rule.summary} {rule.note}".strip()
        lines.append(f"| [`{rule.id}`]({rule.link()}) | {LEVELS[rule.level]} | {scope(rule)} | {text} |")
    return "\n".join(lines)


def with_tables(page):
    before, _, rest = page.partition(BEGIN)
    hosts = [rule for rule in RULES.values() if rule.level == "host"]
    watched = [RULES[rule_id] for rule_id in WATCHED]
    probes = [rule for rule in RULES.values() if rule not in hosts + watched]
    sections = {"Watched in every message": watched, "Probed by `check`": probes, "What hosts refuse": hosts}
    tables = "".join(f"\n## {title}\n\n{table(rules)}\n" for title, rules in sections.items())
    return f"{before}{BEGIN}{tables}\n{END}{rest.partition(END)[2]}"


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text()))
