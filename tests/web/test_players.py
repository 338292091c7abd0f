import pytest

from tonewheel.device.delivery.manifest import Asked
from tonewheel.sync.refresh.run import sync_card


def test_the_pages_show_an_unfinished_sync_and_only_what_arrived(full, card, client):
    def interrupt(stage, done, total):
        if stage == "Copying":
            raise KeyboardInterrupt

    def pages():
        return [client.get(address).text for address in ("/players", "/player?id=Kitchen")]

    with pytest.raises(KeyboardInterrupt):
        sync_card(full, card.path, Asked(tracks=11), progress=interrupt)
    assert all("sync unfinished" in page and "8 tracks" in page for page in pages())
    sync_card(full, card.path)
    assert all("unfinished" not in page and "11 tracks" in page for page in pages())
