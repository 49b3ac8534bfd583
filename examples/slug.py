"""Give each product a name for its address.

    streamer run products.csv --table slugs --key sku --python examples/slug.py:slug
"""
import re
import unicodedata


def slug(product):
    letters = unicodedata.normalize("NFKD", product["name"]).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]+", letters.lower())
    if not words:
        return None
    return {"sku": product["sku"], "slug": "-".join(words)}
