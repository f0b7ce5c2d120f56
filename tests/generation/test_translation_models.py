"""Tiny random checkpoints of NLLB, M2M-100 and MADLAD, against the calls in their model cards."""

import io
import json
from string import ascii_lowercase

import pytest

from quorum.config.model import ModelConfig
from quorum.config.task import Sampling, Task
from quorum.core.errors import QuorumError
from quorum.generation.conversation import answer_batch
from quorum.generation.engines.registry import load_engine
from quorum.generation.language_tokens import Vocabulary, check_languages, with_language_tokens
from quorum.generation.requests import request_for
from quorum.generation.weights import resolve
from quorum.pipeline.doctor import examine
from quorum.pipeline.prepare import prepare
from quorum.pipeline.run import run
from tests.support.engines import item

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

TASK = Task(
    name="translation",
    kind="translation",
    system="Translate.",
    prompt="into {language}: {source}",
    sampling=Sampling(max_tokens=5),
)
TEXTS = ["good day", "a", "the night train leaves at ten", "thank you"]
CODES = {
    "english": ("eng_Latn", "en", "en"),
    "german": ("deu_Latn", "de", "de"),
    "czech": ("ces_Latn", "cs", "cs"),
    "ukrainian": ("ukr_Cyrl", "uk", "uk"),
    "estonian": ("est_Latn", "et", "et"),
    "chinese": ("zho_Hans", "zh", "zh"),
    "persian": ("pes_Arab", "fa", "fa"),
    "norwegian": ("nob_Latn", "no", "no"),
    "filipino": ("tgl_Latn", "tl", "fil"),
}
SCHEMES = ("nllb", "m2m100", "madlad")
DIRECTIONS = [*(("english", name) for name in CODES), ("czech", "ukrainian"), ("german", "english")]


def save_tokenizer(scheme, folder):
    import sentencepiece
    from transformers import M2M100Tokenizer, NllbTokenizer, T5Tokenizer

    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *ascii_lowercase]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    if scheme == "nllb":
        tokenizer = NllbTokenizer(vocabulary)
    elif scheme == "madlad":
        tags = [
            f"<2{code}>" for code in ("zh_Hant", "DE", "de_Latn", *(c[2] for c in CODES.values()))
        ]
        ordered = ["<pad>", "</s>", "<unk>", *pieces[4:], *tags]
        tokenizer = T5Tokenizer([(piece, -1.0) for piece in ordered], extra_ids=0)
    else:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([ascii_lowercase]),
            model_writer=(trained := io.BytesIO()),
            model_type="char",
            minloglevel=2,
        )
        (spm := folder / "sentencepiece.bpe.model").write_bytes(trained.getvalue())
        (folder / "vocab.json").write_text(json.dumps(vocabulary))
        tokenizer = M2M100Tokenizer(str(folder / "vocab.json"), str(spm))
    tokenizer.save_pretrained(folder)
    return tokenizer


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    import torch
    from transformers import AutoModelForSeq2SeqLM, M2M100Config, T5Config

    made = {}
    for scheme in SCHEMES:
        folder = made[scheme] = tmp_path_factory.mktemp(scheme)
        size = max(len(save_tokenizer(scheme, folder)), 140)
        shape = {"vocab_size": size, "d_model": 16, "tie_word_embeddings": False}
        if scheme == "madlad":
            config = T5Config(**shape, d_kv=8, d_ff=16, num_layers=1, decoder_start_token_id=0)
        else:
            layers = {
                f"{part}coder_{key}": value
                for part in ("en", "de")
                for key, value in {"layers": 1, "ffn_dim": 16, "attention_heads": 2}.items()
            }
            config = M2M100Config(**shape, **layers, init_std=1.0)
        torch.manual_seed(0)
        network = AutoModelForSeq2SeqLM.from_config(config)
        # Mostly letters come out, so that any difference shows in the text.
        network.lm_head.weight.data[31:] = 0
        network.generation_config.update(num_beams=3, no_repeat_ngram_size=2)
        network.save_pretrained(folder)
    return made


def model_in(folder, **settings):
    settings = {"name": "m", "path": str(folder), "engine": "transformers", "cpus": 1, **settings}
    return with_language_tokens(resolve(ModelConfig(**settings)))


def requests_of(model, directions=DIRECTIONS, task=TASK, seed=0):
    items = [
        item(TEXTS[(number + more) % 4], target, source_language=source)
        for number, (source, target) in enumerate(directions)
        # Some share a batch, and so are padded.
        for more in range(1 + (target == "german"))
    ]
    return [request_for(model, task, each, 0, seed) for each in items]


def as_its_card_says(scheme, engine, asked, **settings):
    """The input, the target language's token, and the text of a plain call of `generate`."""
    tokenizer, column = engine.tokenizer, SCHEMES.index(scheme)
    source, target = (CODES[name][column] for name in (asked.source_language, asked.language))
    if scheme == "madlad":
        inputs = tokenizer(f"<2{target}> {asked.source}", return_tensors="pt")
    else:
        tokenizer.src_lang = source
        inputs = tokenizer(asked.source, return_tensors="pt")
        find = tokenizer.get_lang_id if scheme == "m2m100" else tokenizer.convert_tokens_to_ids
        settings["forced_bos_token_id"] = find(target)
    forced = settings.get("forced_bos_token_id")
    [made] = engine.network.generate(**inputs, max_new_tokens=5 + bool(forced), **settings)
    text = tokenizer.decode(made[1 + bool(forced) :], skip_special_tokens=True).strip()
    return inputs.input_ids[0].tolist(), forced, text


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_direction_gets_its_tokens_and_the_checkpoints_beams(folders, scheme, monkeypatch):
    model = model_in(folders[scheme])
    assert model.language_tokens == scheme
    engine, requests, seen = load_engine(model), requests_of(model), {}
    generate = engine.network.generate

    def watched(input_ids, attention_mask, **settings):
        made = generate(input_ids=input_ids, attention_mask=attention_mask, **settings)
        for tokens, mask, output in zip(input_ids, attention_mask, made, strict=True):
            seen.setdefault(tuple(tokens[mask.bool()].tolist()), []).append(output[1].item())
        return made

    with monkeypatch.context() as patched:
        patched.setattr(engine.network, "generate", watched)
        generations = answer_batch(engine, "m", requests)

    assert len({request.key for request in requests}) == len(requests)
    for request, generation in zip(requests, generations, strict=True):
        tokens, forced, text = as_its_card_says(scheme, engine, request.item)
        assert generation.text == text
        assert tuple(tokens) in seen
        assert scheme == "madlad" or forced in seen[tuple(tokens)]
    greedy = (as_its_card_says(scheme, engine, r.item, num_beams=1)[2] for r in requests)
    assert any(text != each.text for text, each in zip(greedy, generations, strict=True))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_tasks_decoding_keeps_the_tokens_and_drops_the_beams(folders, scheme):
    model = model_in(folders[scheme], decoding="task")
    engine, requests = load_engine(model), requests_of(model, DIRECTIONS[-2:])
    plain = {"num_beams": 1, "no_repeat_ngram_size": 0}
    for request, generation in zip(requests, answer_batch(engine, "m", requests), strict=True):
        assert generation.text == as_its_card_says(scheme, engine, request.item, **plain)[2]


def test_a_sample_depends_on_its_seed_alone(folders):
    model = model_in(folders["nllb"])
    task = TASK.model_copy(update={"sampling": Sampling(temperature=30, max_tokens=6)})
    engine = load_engine(model)
    requests = [r for seed in range(3) for r in requests_of(model, DIRECTIONS[1:2], task, seed)]
    together = [each.text for each in answer_batch(engine, "m", requests)]
    assert together == [answer_batch(engine, "m", [each])[0].text for each in requests]
    assert len(set(together)) > 2


def test_only_the_new_settings_change_a_key(folders):
    def key(**settings):
        return requests_of(model_in(folders["nllb"], **settings))[0].key

    released = resolve(ModelConfig(name="m", path=str(folders["nllb"]), engine="transformers"))
    assert key(language_tokens="none") == requests_of(released)[0].key
    assert key() == key(decoding="checkpoint")
    others = [key(decoding="task"), key(language_tokens="none", decoding="checkpoint")]
    assert len({key(), key(language_tokens="none"), *others}) == 4
    own_prompt = model_in(folders["madlad"], prompts={"translation": "<2de> {source}"})
    assert own_prompt.language_tokens is None


@pytest.mark.parametrize(
    ("scheme", "direction", "absent"),
    [
        ("m2m100", ("basque", "maltese"), "Basque, Maltese"),
        ("m2m100", ("english", "chinese (traditional)"), "Chinese"),
        ("madlad", ("basque", "maltese"), "Maltese"),
    ],
)
def test_a_language_without_a_token_is_refused(folders, scheme, direction, absent):
    with pytest.raises(QuorumError, match=f"m has no language token for {absent}"):
        check_languages(model_in(folders[scheme]), [direction])


def test_a_run_finds_the_tokens_and_an_older_run_resumes_without(folders, tmp_path, monkeypatch):
    (tmp_path / "data.csv").write_text("source_language,language,source\ncs,uk,ahoj\nen,eu,hi\n")
    arguments = [f"dataset.path={tmp_path}/data.csv", f"store={tmp_path}/store", "executor=local"]
    (tmp_path / "m.yaml").write_text(json.dumps({"path": str(folders["m2m100"]), "max_tokens": 4}))
    arguments += [f"models=[{tmp_path}/m.yaml]", "judges=[]"]
    with pytest.raises(QuorumError, match="no language token for Basque"):
        run(arguments)
    [problem] = [found.detail for found in examine(arguments) if found.verdict == "FAIL"]
    assert "no language token for Basque" in problem

    arguments.append("language=cs-uk")
    with monkeypatch.context() as released:
        released.setattr("quorum.identity.with_language_tokens", lambda model: model)
        assert run([*arguments, "run_id=old"]).report.complete
    assert not prepare([*arguments, "run_id=old"]).outputs.work()
    [work] = prepare([*arguments, "run_id=new"]).outputs.work()
    assert [(r.turns, r.direction) for r in work.requests] == [(("ahoj",), ("czech", "ukrainian"))]
    assert run([*arguments, "run_id=new"]).report.complete
    assert not prepare([*arguments, "run_id=new"]).outputs.work()


def test_every_language_of_m2m100s_tokenizer_is_known(folders):
    model = model_in(folders["m2m100"])
    assert Vocabulary(model).codes == set(load_engine(model).tokenizer.lang_code_to_id)
