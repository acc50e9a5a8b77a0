import pytest
from graphs import SETTINGS


@pytest.fixture(params=[*SETTINGS, {"threads": 1}], ids=str)
def settings(request):
    return request.param
