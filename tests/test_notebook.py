import sys
from types import SimpleNamespace

import nnkit


def test_a_notebook_gets_one_bar_that_fills_and_whose_notes_stay_text(monkeypatch):
    shown, updates = [], []

    def display(content, raw, display_id):
        shown.append(content)
        return SimpleNamespace(update=lambda content, raw: updates.append(content["text/html"]))

    class Chatty(nnkit.Callback):
        def on_train_end(self, state):
            state.note("<script>")

    shell = SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    nnkit.train("xor", epochs=7, callbacks=Chatty())
    assert len(shown) == 1
    for words in 'value="7" max="7"', "epoch 7", "&lt;script&gt;":
        assert words in updates[-1]
