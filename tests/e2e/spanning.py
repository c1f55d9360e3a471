"""Reads the spans of a recording."""
import json


def span_report(tally):
    return json.loads(tally("report", "--spans", "--format", "json").stdout)


def spans(tally):
    return {row["name"]: row for row in span_report(tally)["rows"]}


def counts(tally):
    return {name: row["count"] for name, row in spans(tally).items()}


def info(tally):
    return json.loads(tally("info", "--format", "json").stdout)


def marks(tally):
    return [mark["name"] for mark in info(tally)["marks"]]


def missing(tally):
    """What the gaps say of partly recorded programs."""
    return " ".join(gap["text"] for gap in info(tally)["gaps"] if gap["kind"] == "partly_recorded")
