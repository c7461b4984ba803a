import pytest

from tests.gpu.emulator import EmulatedDevice


@pytest.fixture(params=["emulated", "card"])
def device(request):
    """The emulator, and then the card if there is one."""
    if request.param == "card":
        return request.getfixturevalue("cuda_device")
    return EmulatedDevice()
