import pytest
from graphs import SETTINGS

ON_SPARK = pytest.param({"engine": "spark", "shards": 2}, marks=pytest.mark.servers)


@pytest.fixture(params=[*SETTINGS, {"threads": 1}, ON_SPARK], ids=str)
def settings(request):
    if request.param.get("engine") == "spark":
        request.getfixturevalue("spark")
    return request.param
