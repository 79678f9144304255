import numpy as np
import pytest
import torch
from support.adaptation_texts import EARLIER_TEXTS, LATER_TEXTS, VOCABULARY
from support.change_texts import write_texts
from support.tiny_models import mix_in_context
from transformers import BertConfig, BertForMaskedLM, BertTokenizer


@pytest.fixture(scope="session")
def masked_lm(tmp_path_factory):
    """A tiny BERT that has learnt the earlier period."""
    folder = tmp_path_factory.mktemp("masked-lm")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *VOCABULARY]
    tokenizer = BertTokenizer(vocab={token: n for n, token in enumerate(tokens)})
    sizes = {"hidden_size": 32, "intermediate_size": 32, "max_position_embeddings": 32}
    config = BertConfig(
        vocab_size=len(tokens),
        num_hidden_layers=1,
        num_attention_heads=2,
        **sizes,
        hidden_dropout_prob=0.05,
        attention_probs_dropout_prob=0,
    )
    torch.manual_seed(0)
    model, random = BertForMaskedLM(config), np.random.default_rng(0)
    mix_in_context(model.bert, weight=2)
    model.bert.encoder.layer[0].attention.requires_grad_(False)
    optimizer = torch.optim.AdamW(model.parameters(), 0.005)
    rows = tokenizer(EARLIER_TEXTS, return_tensors="pt")["input_ids"]
    for _ in range(200):
        ids = rows[random.integers(len(rows), size=64)]
        is_gap = (torch.rand(ids.shape) < 0.25) & (ids > 4)
        model(ids.masked_fill(is_gap, 4), labels=ids.masked_fill(~is_gap, -100)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def periods(tmp_path_factory):
    folder = tmp_path_factory.mktemp("periods")
    earlier = write_texts(folder / "posts-2010.txt", EARLIER_TEXTS)
    return earlier, write_texts(folder / "posts-2020.txt", LATER_TEXTS)


@pytest.fixture
def adapt(tagdrift_command, tmp_path, masked_lm, monkeypatch):
    monkeypatch.setenv("TAGDRIFT_ADAPT__BATCH_SIZE", "32")
    start = ["-w", tmp_path / "workspace", "adapt", "--model", masked_lm, "--steps", 12]
    return lambda *arguments: tagdrift_command(*start, *arguments)
