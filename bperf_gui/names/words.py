"""Tells a word that a programmer chose from a value, such as an id or a token. In doubt it is a value."""

import re

from bperf_gui.support.thresholds import names as limits

_ONSETS = frozenset(
    re.findall(
        r"\w+",
        "b bl br c ch chr cl cr d dr f fl fr g gl gr h j k kl kn kr l m n p ph phr pl pr q r s sc sch scr sh "
        "shr sk sl sm sn sp spl spr sq st str sw t th thr tr tw v w wh wr z",
    )
) | {""}
_CODAS = frozenset(
    re.findall(
        r"\w+",
        "b bb c ch cht ck ct d dd dth f ff ft g gg gh ght gn gth h k l lb ld lf lk ll lm lp lt lth m mb mn "
        "mp mpt n nc nch nct nd ng ngth nk nt nth p ph pp pt pth r rb rc rch rd rf rg rk rl rld rm rn rp "
        "rt rth s sh sk sp ss st t tch th thm tt v w wd wl wn x xt z zz fth nst rnt rst sm wth xth",
    )
) | {""}
_TECHNICAL = re.compile(
    r"v\d{1,2}((alpha|beta)\d?)?|oauth[12]|s3|ec2|h[23]|i18n|l10n|k8s|[23]d|2fa|b2[bc]|p2p|ipv[46]|utf8|mp[34]|"
    r"woff2|base64|sha256|md5|graphi?ql|healthz|json(rpc|p)?|xmlrpc|https|(my|no)sql|nginx|phpinfo|xhtml|"
    r"e2e|fsync|[bs]crypt|postgresql"
)
_CAMEL_CASE = re.compile(r"[A-Za-z][a-z]+(?:[A-Z][a-z]+)*(?:ID|URL|API)?")
_VOWELS = re.compile(r"[aeiouy]{1,3}")


def are_words(text: str) -> bool:
    """Whether it is a few words, joined by `-`, `_`, `.` or capitals."""
    words: list[str] = []
    for piece in filter(None, re.split(r"[-_.]", text)):
        if _CAMEL_CASE.fullmatch(piece):
            humps = re.findall(r"[A-Za-z][a-z]+", piece)
            # Random letters of both cases make short humps too, but seldom ones that can be spoken.
            if len(humps) > 1 and not all(_is_spoken(hump.lower()) for hump in humps):
                return False
            words += humps
        elif piece.islower() or piece.isupper():
            words.append(piece)
        else:
            return False
    return 0 < len(words) <= limits.MOST_WORDS_IN_A_PART and all(_is_word(word.lower()) for word in words)


def _is_word(word: str) -> bool:
    if _TECHNICAL.fullmatch(word):
        return True
    if not (word.isascii() and word.isalpha()) or len(word) > limits.LONGEST_WORD:
        return False
    is_hexadecimal = len(word) >= 8 and not word.strip("abcdef")
    return len(word) <= limits.LONGEST_ABBREVIATION or (_is_spoken(word) and not is_hexadecimal)


def _is_spoken(word: str) -> bool:
    """Whether it is made of syllables, which a random run of letters seldom is."""
    word = word.replace("queu", "qu")
    first, *others = _VOWELS.split(word)
    if not others or re.search(r"[aeiou]{4}|q(?!u)|ii|uu|yy|aa", word):
        return False
    *middle, last = others
    return (
        first in _ONSETS
        and _is_coda(last)
        and all(
            any(_is_coda(run[:cut]) and run[cut:] in _ONSETS for cut in range(len(run) + 1)) for run in middle
        )
    )


def _is_coda(run: str) -> bool:
    return run in _CODAS or run.removesuffix("s") in _CODAS
