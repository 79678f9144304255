import numpy as np
import polars as pl
import pytest
import torch
from support.change_texts import period
from transformers import AutoConfig, AutoModel, AutoTokenizer

from tagdrift.encoders.options import EncoderOptions
from tagdrift.encoders.pinning import pin_model
from tagdrift.research.change.contextual import UsageEncoder, encode_usages
from tagdrift.research.change.sample import TextSample
from tagdrift.research.periods import shared_words
from tagdrift.trends.distances import unit
from tagdrift.trends.options import ChangeOptions


def marked(texts, word):
    periods = [period(texts)] * 2
    usages = TextSample.of_words(periods, [word], ChangeOptions(fewest_usages=2), None).usages
    return {(text[:a], text[a:b]) for text, a, b in usages["text", "start", "end"].rows()}


@pytest.mark.parametrize(
    ("texts", "word", "expected"),
    [
        (
            ["Unmasked, a MASK.", "@mask mask", "masks"],
            "Mask",
            {("Unmasked, a ", "MASK"), ("@mask ", "mask")},
        ),
        (
            ["a deep-learning b", "deep, deep learning"],
            "deep learning",
            {("a ", "deep-learning"), ("deep, ", "deep learning")},
        ),
        (
            ["#Texas, or Texas", "in #texas", "a texas"],
            "texas",
            {("#Texas, or ", "Texas"), ("a ", "texas")},
        ),
        (
            ["Texas, or #Texas", "in #texas", "#TexasStorm"],
            "#TEXAS",
            {("Texas, or ", "#Texas"), ("in ", "#texas")},
        ),
        (["我戴口罩了", "口口罩"], "口罩", {("我戴", "口罩"), ("口", "口罩")}),
        (
            ["İİ plane", "a plane_nn"],
            "plane_nn",
            {("İİ ", "plane"), ("a ", "plane_nn")},
        ),
    ],
)
def test_a_word_is_found_whole_in_any_case_and_script(texts, word, expected):
    assert marked(texts, word) == expected


def test_all_of_a_long_text_counts_and_no_name_or_link_is_a_word():
    text = " ".join(
        f"The mask of @someone is number {n} at https://a.example/page." for n in range(99)
    )
    long = period([text])
    assert " ".join(long.texts["text"]) == text
    assert long.texts["text"].str.len_chars().max() <= 500
    assert set(shared_words(long, long)["word"]) == {"mask", "number"}


def test_the_sample_is_bounded_equal_and_seeded():
    periods = [period([f"ba {n}" for n in range(size)]) for size in (20, 500)]

    def drawn(**options):
        return TextSample.of_words(periods, ["ba"], ChangeOptions(**options), None).usages

    assert drawn()["period"].to_list() == [0] * 20 + [1] * 20
    assert drawn(usages=7).height == 14
    assert drawn().equals(drawn())
    assert not drawn()["text"].equals(drawn(seed=1)["text"])


def test_a_vector_is_that_of_its_word_however_deep_in_its_text(reader):
    tokenizer, model = AutoTokenizer.from_pretrained(reader), AutoModel.from_pretrained(reader)

    def direct(text, tokens):
        with torch.no_grad():
            return model(**tokenizer(text, return_tensors="pt"))[0][0, tokens].mean(0).numpy()

    deep = "be " * 5_000 + "ca da fa ba ga ha ja" + " bi" * 5_000
    rows = [("ca xyz da", 3, 6), ("ca xyz da", 7, 9), (deep, 15_009, 15_011)]
    usages = pl.DataFrame(rows, ["text", "start", "end"], orient="row")
    found = UsageEncoder(pin_model(EncoderOptions(str(reader), 9), 0), 8, "cpu").encode(usages)
    expected = [
        direct("ca xyz da", [2, 3, 4]),
        direct("ca xyz da", [5]),
        direct("ca da fa ba ga ha ja", [4]),
    ]
    np.testing.assert_allclose(found, expected, atol=0.1)


@pytest.mark.parametrize(("layers", "expected"), [(2, [2]), ((1, 3), [1, 3]), ((8, 10, 12), [3])])
def test_a_vector_is_the_mean_of_the_layers_or_a_small_models_last(
    reader, tmp_path, layers, expected
):
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(reader, num_hidden_layers=3, initializer_range=0.1)
    tokenizer, model = AutoTokenizer.from_pretrained(reader), AutoModel.from_config(config).eval()
    for part in (tokenizer, model):
        part.save_pretrained(tmp_path)
    output = model(**tokenizer("ca da fa", return_tensors="pt"), output_hidden_states=True)
    direct = torch.cat(output.hidden_states)[expected, 2].mean(0).detach().numpy()
    encoder = UsageEncoder(pin_model(EncoderOptions(str(tmp_path)), 0), layers, "cpu")
    (found,) = encoder.encode(pl.DataFrame({"text": "ca da fa", "start": 3, "end": 5}))
    np.testing.assert_allclose(unit(found), unit(direct), atol=0.01)


def test_each_word_is_read_in_its_commonest_form(reader):
    rows = [
        ("one", "ca ba da", 3, 5),
        ("one", "ba fa", 0, 2),
        ("one", "ca bazz da", 3, 7),
        ("other", "ca bazz da", 3, 7),
    ]
    usages = pl.DataFrame(rows, ["word", "text", "start", "end"], orient="row")
    pin = pin_model(EncoderOptions(str(reader)), 0)
    usual, _, inflected, other = encode_usages(pin, 1, "cpu", usages, "context").tolist()
    assert usual == inflected != other
