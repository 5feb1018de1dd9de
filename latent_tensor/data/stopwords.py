"""Stop words by language, and the choice of a language from a text's own words."""

import re
from functools import cache

import stop_words

from latent_tensor.data.tokens import fold

# The package's English list holds 1,300 words, "computer" and "world" among them. These are
# function words, contractions with and without the apostrophe, and verbs that name no subject.
ENGLISH = """
a about above across actually after afterwards again against ago ain't all almost alone along
already also although always am among amongst an and another any anybody anyhow anyone anything
anyway anywhere are aren't arent around as at away be became because become becomes becoming been
before behind being below beside besides between beyond both but by came can can't cannot cant come
comes could couldn't couldnt did didn't didnt do does doesn't doesnt doing don't done dont down
during each eg either else elsewhere enough especially etc even ever every everybody everyone
everything everywhere except few first for from further get gets getting give given gives go goes
going gone gonna got gotten had hadn't has hasn't hasnt have haven't havent having he hence her here
hers herself him himself his how however i ie if im in indeed instead into is isn't isnt it its
itself ive just last least less let like lot lots made make makes making many may maybe me meanwhile
might mine more moreover most mostly mr mrs ms much must mustn't my myself namely needn't neither
never nevertheless next no nobody none nor not nothing now nowhere of off often oh on once one ones
only onto or other others otherwise ought our ours ourselves out over own per perhaps please
probably put quite rather re really said same say saying says see seem seemed seems several shall
shan't she should shouldn't since so some somebody somehow someone something sometimes somewhat
somewhere still such take taken takes than that thats the their theirs them themselves then there
thereby therefore theres these they theyre thing things this those though three through throughout
thus till to together too took toward towards two under unless unlike until up upon us very via vs
was wasn't wasnt way we well went were weren't what whatever when whenever where whereas whereby
wherever whether which whichever while whilst who whoever whom whose why will with within without
won't would wouldn't wouldnt yes yet you your youre yours yourself yourselves
"""
# Words in the package's lists that can name a subject: work, state, life, people, time and such.
CONTENT_WORDS = {
    "arabic": "زيارة قوة لقاء للامم لوكالة شخصا مليار مليون",
    "bulgarian": "време глас екип живот новина син смях юмрук",
    "catalan": "estat",
    "czech": "článek článku články design email strana tipy",
    "finnish": "apu asia asiaa asian asiasta asiat asioiden asioihin asioita",
    "french": "début dos droite essai état été force mine mot nom parole personnes pièce point "
    "sujet valeur voie",
    "hindi": "घर वर्ग",
    "hungarian": "cikk cikkek cikkeket",
    "italian": "comprare gente lavoro nome persone stati stato",
    "malaysian": "allah beriman orang",
    "persian": "فکر زمینه",
    "portuguese": "caminho corrente direita estado maioria nome pessoas povo tempo trabalhar "
    "trabalho valor verdade",
    "russian": "время времени жизнь имя люди мира процентов человек",
    "spanish": "cuenta emplear empleo estado estados fuerza tiempo trabaja trabajan trabajar "
    "trabajo usa uso valor verdad",
    "swedish": "beslut höger vänster",
    "ukrainian": "відсотків життя ім'я люди людина миру справ час",
}
# Gujarati and Vietnamese are largely content words, and the Greek is ancient.
UNUSABLE = {"greek", "gujarati", "vietnamese"}
LANGUAGES = {
    code: name for code, name in stop_words.LANGUAGE_MAPPING.items() if name not in UNUSABLE
}
# These two lists were saved in the wrong code page.
REPAIRS = {"turkish": str.maketrans("ýþð", "ışğ"), "hungarian": str.maketrans("õû", "őű")}

# Stop words are 25% to 55% of running text, and seldom 8% by accident. Titles and notes have
# fewer, so English is assumed on less evidence.
CLEAR_SHARE, CLEAR_WORDS, ENGLISH_SHARE = 0.08, 3, 0.01


def language_name(language: str) -> str:
    """The full name for a name or a two-letter code, in any letter case."""
    name = LANGUAGES.get(str(language).lower(), str(language).lower())
    if name not in LANGUAGES.values():
        raise ValueError(
            f"There are no stop words for the language {language!r}. Choose auto, none or one of: "
            f"{', '.join(sorted(LANGUAGES.values()))}."
        )
    return name


@cache
def stop_words_of(language: str) -> frozenset[str]:
    """The stop words of a language, spelled as the tokenizer spells them."""
    if language == "english":
        return frozenset(ENGLISH.split())
    lines = fold("\n".join(stop_words.get_stop_words(language)))
    lines = re.sub(r'[",]', "", lines).translate(REPAIRS.get(language, {}))
    return frozenset(lines.split("\n")) - set(fold(CONTENT_WORDS.get(language, "")).split())


def guess_language(shares: dict[str, float]) -> str | None:
    """The language whose stop words cover most text, given frequent words' shares of it."""
    # A lone ASCII letter is a word in many languages, and a label in many token lists.
    words = [word for word in shares if len(word) > 1 or not word.isascii()]
    hits = {
        language: [shares[word] for word in words if word in stop_words_of(language)]
        for language in ["english", *LANGUAGES.values()]
    }
    best = max(hits, key=lambda language: sum(hits[language]))
    if sum(hits[best]) >= CLEAR_SHARE and len(hits[best]) >= CLEAR_WORDS:
        return best
    return "english" if sum(hits["english"]) >= ENGLISH_SHARE else None
