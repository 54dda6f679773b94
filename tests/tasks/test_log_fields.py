"""The fields that a block adds to log lines."""

import pytest

from tasks.runtime.log_fields import Bound, add_to_line


def test_a_line_gets_the_fields_that_it_lacks_until_the_block_ends():
    with pytest.raises(KeyError), Bound(run="r", page=1):
        inside = add_to_line(None, "info", {"page": 2})
        raise KeyError

    assert inside == {"page": 2, "run": "r"}
    assert add_to_line(None, "info", {}) == {}
