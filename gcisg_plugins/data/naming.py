"""What the names of folders and files say about their contents."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

# fmt: off
_SPLIT_BY_WORD = {
    "train": "train", "training": "train",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}
_PHOTO_WORDS = {"image", "images", "img", "imgs", "jpegimages", "leftimg", "rgb", "photos", "color"}
_LABEL_WORDS = {
    "mask", "masks", "label", "labels", "annotation", "annotations", "ann", "anns", "annot", "gt",
    "gtfine", "gtcoarse", "groundtruth", "truth", "seg", "segmentation", "segmentations",
    "segmentationclass", "semantic", "xml", "xmls",
}
_BYPRODUCT_WORDS = {
    "depth", "disparity", "normals", "instance", "instances", "panoptic", "segmentationobject",
    "colormaps",
}
_FILLER_WORDS = {"dir", "set", "data", "obj", "bit", "sem", "ground", "maps", "trainvaltest"}
_DOMAIN_WORDS = (
    {"synthetic", "synth", "sim", "simulated", "render", "renders", "rendered", "source"},
    {"real", "target"},
)
# fmt: on
_KNOWN_WORDS = {*_SPLIT_BY_WORD, *_PHOTO_WORDS, *_LABEL_WORDS, *_BYPRODUCT_WORDS, *_FILLER_WORDS}

MASK_ENDING = re.compile(
    r"(_gt(fine|coarse)_[a-z]+|_labeltrainids|_train_id|[_.-](mask|labels?|seg|gt))$", re.IGNORECASE
)
_PHOTO_ENDING = re.compile(r"(_leftimg8bit|[_.-](image|img|rgb))$", re.IGNORECASE)


def split_in_folders(names: Iterable[str]) -> str | None:
    """One of train, val and test. The outermost wins: VisDA-17 has a class called train."""
    return _first_split(word for name in names for word in _role_words(name))


def split_in_file_name(stem: str) -> str | None:
    """The split of a file such as `instances_val2017.json`."""
    return _first_split(reversed(_words(stem)))


def holds_photos(name: str) -> bool:
    return not _PHOTO_WORDS.isdisjoint(_role_words(name)) and not holds_labels(name)


def holds_labels(name: str) -> bool:
    return not _LABEL_WORDS.isdisjoint(_role_words(name))


def holds_byproducts(names: Iterable[str]) -> bool:
    """Whether a path leads to pictures that are neither photographs nor class masks."""
    words = {word for name in names for word in _role_words(name)}
    is_label_preview = "color" in words and not _LABEL_WORDS.isdisjoint(words)
    return is_label_preview or not _BYPRODUCT_WORDS.isdisjoint(words)


def rival_domains(names: Collection[str]) -> list[str]:
    """A name that says synthetic and another that says real, or nothing."""
    found = [
        min((name for name in names if not words.isdisjoint(_words(name))), default="")
        for words in _DOMAIN_WORDS
    ]
    return found if all(found) and found[0] != found[1] else []


def has_role(name: str) -> bool:
    """Whether a folder is named for a split or a kind of file, not for a scene or a class."""
    return bool(_role_words(name))


def shared_stem(stem: str) -> str:
    """The part of a name that a photograph and its mask have in common."""
    return _PHOTO_ENDING.sub("", MASK_ENDING.sub("", stem))


def _first_split(words: Iterable[str]) -> str | None:
    return next((_SPLIT_BY_WORD[word] for word in words if word in _SPLIT_BY_WORD), None)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower().replace("annot", " annot"))


@lru_cache(maxsize=4096)
def _role_words(name: str) -> tuple[str, ...]:
    # One unknown word makes it an ordinary name: `with_mask` and `test_tube` are classes.
    words = tuple(_words(name))
    return words if _KNOWN_WORDS.issuperset(words) else ()
