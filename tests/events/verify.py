"""Verifies deliveries with the reference library of Standard Webhooks, and prints their types."""

import json
import sys
from pathlib import Path

from standardwebhooks import Webhook

secret, file = sys.argv[1:]
for delivery in json.loads(Path(file).read_text()):
    print(Webhook(secret).verify(delivery["body"], delivery["headers"])["type"])
