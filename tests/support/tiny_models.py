"""Real models, small enough to make in a test."""

import string

import torch
from support.invented_posts import WORDS
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import (
    BartConfig,
    BartForConditionalGeneration,
    BertConfig,
    BertForMaskedLM,
    BertModel,
    BertTokenizer,
    PreTrainedTokenizerFast,
    T5Config,
    T5ForConditionalGeneration,
)


def save_tiny_encoder(folder, seed=0, width=32):
    """A random BERT. Texts that share words get close vectors, which is all that tests need."""
    letters = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *WORDS]
    BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=width,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=128,
    )
    torch.manual_seed(seed)
    BertModel(config).save_pretrained(folder)
    return folder


def save_tiny_masked_lm(folder):
    BertForMaskedLM(BertConfig.from_pretrained(save_tiny_encoder(folder))).save_pretrained(folder)
    return folder


def save_tiny_reader(folder):
    model = BertModel.from_pretrained(save_tiny_encoder(folder, width=128))
    mix_in_context(model)
    model.save_pretrained(folder)
    return folder


@torch.no_grad()
def mix_in_context(bert, weight=6):
    """Makes its one layer add the mean of a text's tokens to each."""
    attention, same = bert.encoder.layer[0].attention, torch.eye(bert.config.hidden_size)
    bert.embeddings.position_embeddings.weight *= 0.1
    bert.embeddings.token_type_embeddings.weight *= 0
    attention.self.value.weight.copy_(weight * same)
    attention.output.dense.weight.copy_(same)


def save_tiny_seq2seq(folder, family="bart"):
    """A random BART or T5. It spells `Topic3` in two tokens, so it can write unseen hashtags."""
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    tokens = [*special.values(), "Topic", "extra", *(f"##{n}" for n in range(10)), *WORDS]
    spelling = Tokenizer(models.WordPiece({t: n for n, t in enumerate(tokens)}, unk_token="<unk>"))
    spelling.pre_tokenizer, spelling.decoder = pre_tokenizers.Whitespace(), decoders.WordPiece()
    spelling.post_processor = processors.TemplateProcessing(
        "<s> $A </s>" if family == "bart" else "$A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    PreTrainedTokenizerFast(tokenizer_object=spelling, **special).save_pretrained(folder)
    shared = {"vocab_size": len(tokens), "d_model": 32, "pad_token_id": 1, "eos_token_id": 2}
    torch.manual_seed(0)
    if family == "bart":
        sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
        halves = {f"{half}coder_{name}": n for half in ("en", "de") for name, n in sizes.items()}
        config = BartConfig(**shared, **halves, max_position_embeddings=128, init_std=0.1)
        model = BartForConditionalGeneration(config)
    else:
        sizes = {"d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2}
        model = T5ForConditionalGeneration(T5Config(**shared, **sizes, decoder_start_token_id=1))
    model.save_pretrained(folder)
    return folder
