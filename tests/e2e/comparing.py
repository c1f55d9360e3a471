"""Runs tally compare."""
import json


def compare(tally, *arguments, **options):
    return json.loads(tally("compare", "--format", "json", *arguments, **options).stdout)
