"""Spends time in Python's own code and in a native library."""
import json
import zlib


def make_orders() -> list[dict[str, int]]:
    return [{"id": number, "price": number * number % 997} for number in range(200_000)]


def pack(orders: list[dict[str, int]]) -> bytes:
    return zlib.compress(json.dumps(orders).encode())


print(len(pack(make_orders())), "bytes")
