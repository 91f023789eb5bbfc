import io
import json
from datetime import datetime, timedelta, timezone

import pytest

from offcut import InvalidError


def test_history_is_bounded_exported_and_folded(client, env):
    settings = client.environments.update(env, history="90d", history_export="required")
    assert (settings.history, settings.history_export) == ("90d", "required")
    assert client.audit.fold(env).before is None

    lines, last_year = io.StringIO(), datetime.now(timezone.utc).replace(microsecond=0) - timedelta(days=365)
    assert client.audit.export(lines, env, until=last_year) == 0
    assert client.audit.export(lines, env) == 2
    events = [json.loads(line)["event"] for line in lines.getvalue().splitlines()]
    assert events == ["ENVIRONMENT_UPDATED", "ENVIRONMENT_CREATED"]

    with pytest.raises(InvalidError, match="no earlier one"):
        client.audit.checkpoint(env, since=last_year - timedelta(days=1), until=last_year)
    assert client.audit.checkpoint(env, since=None, until=last_year).history_exported_until == last_year
    assert client.audit.fold(env).before == last_year
    assert client.environments.update(env, history="off").history is None
