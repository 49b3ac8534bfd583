"""Label each review by a slow HTTP API, whose address is in API_URL.

    streamer run reviews.csv --table labels --key id --python examples/classify.py:classify --in-flight 100 --remember
"""
import json
import os
import urllib.error
import urllib.request

from towline import Retry


def classify(review):
    request = urllib.request.Request(os.environ["API_URL"], data=review["text"].encode())
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return {"id": review["id"], "label": json.load(response)["label"]}
    except urllib.error.HTTPError as error:
        if error.code == 429 or error.code >= 500:
            raise Retry(f"HTTP {error.code}", after=error.headers.get("Retry-After"))
        raise  # rejects the record
    except OSError as error:
        raise Retry(error)
