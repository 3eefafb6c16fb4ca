"""The lines of a step that ask for nothing."""

import re

from assay.formats.desktop.parse.blocks import Block

# A line that introduces a list may also command, deny or set a condition: "Repeat 10 times:", "Either:", "None of:".
# So a caption may say only that what follows is to be looked at.
_CAPTION = re.compile(
    r"(?:(?:then|now|visually|visual|llm|compare|comparison|verify|verification|check|checks|confirm|identify|observe"
    r"|observations?|expected|results?|steps|the|these|following|that|and|with|two|both|all|all-monitors|composite"
    r"|before|after|screenshots?|images?|pictures?|[\w-]+\.png)\b ?)+",
    re.IGNORECASE,
)
_LOOKING = re.compile(r"\b(?:compar|verif|check|confirm|identify|observ|expected|result|steps)", re.IGNORECASE)
_CLAIMS = re.compile(r"\b(?:before|after)\s*$|\bcheck (?:all|both|these|the following)\s*$", re.IGNORECASE)
_LONGEST_CAPTION = 200
_ILLUSTRATION = re.compile(r"!\[[^\]]*\]\([^()]*\)")
_NOTE = re.compile(r"\(Note:[^()]*\)|> ?\**Note\b.*")


def is_caption(block: Block, following: Block | None) -> bool:
    """Whether it only introduces the list below it, whose items are then carried out or decided one by one."""
    if following is None or following.kind != "item" or len(block.text) > _LONGEST_CAPTION:
        return False
    if block.kind == "item" and following.depth <= block.depth:
        return False
    text = re.sub(r'[*`",]', "", block.text).strip()
    if block.kind != "heading" and not text.endswith(":"):
        return False
    words = " ".join(text.removesuffix(":").split())
    return bool(_CAPTION.fullmatch(words) and _LOOKING.search(words) and not _CLAIMS.search(words))


def is_remark(block: Block) -> bool:
    """Whether it is an illustration, or its author has marked it as a note."""
    return bool(_ILLUSTRATION.fullmatch(block.text) or _NOTE.fullmatch(block.text))
