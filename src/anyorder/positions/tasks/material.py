"""Invented names, prose and sentence pairs, without end, so that the tasks need no download."""

import random
from collections.abc import Iterator

# fmt: off
_STARTS = [
    "Ash", "Bel", "Cor", "Dun", "El", "Fen", "Gar", "Hol", "Ing", "Kes", "Lang", "Mar", "Nor", "Oak", "Pen",
    "Quen", "Red", "Stan", "Thorn", "Ul", "Wex", "Yar",
]
_MIDDLES = ["", "a", "er", "ing", "en", "is"]
_ENDS = ["ford", "wick", "by", "ton", "mere", "field", "well", "stead", "bury", "dale", "holt", "port"]
FIRST_NAMES = [
    "Ada", "Ben", "Cara", "Dev", "Elsa", "Femi", "Gus", "Hana", "Ivo", "Jun", "Kira", "Leo", "Mira", "Nils",
    "Omar", "Pia", "Rosa", "Sam", "Tara", "Uma", "Vera", "Wim", "Yara", "Zed",
]
CITIES = {
    "Paris": "France", "Berlin": "Germany", "Madrid": "Spain", "Rome": "Italy", "Lisbon": "Portugal",
    "Athens": "Greece", "Vienna": "Austria", "Warsaw": "Poland", "Oslo": "Norway", "Stockholm": "Sweden",
    "Helsinki": "Finland", "Dublin": "Ireland", "Moscow": "Russia", "Cairo": "Egypt", "Nairobi": "Kenya",
    "Tokyo": "Japan", "Beijing": "China", "Delhi": "India", "Bangkok": "Thailand", "Sydney": "Australia",
    "Toronto": "Canada", "Havana": "Cuba", "Lima": "Peru", "Budapest": "Hungary",
}

# A question, and things that such a person does. No clue shares a word with its question.
CLUES = {
    "Who is a dentist?": ["filled two cavities", "pulled one aching molar"],
    "Who is a musician?": ["tuned the cello", "rehearsed the second violin part"],
    "Who keeps bees?": ["took honey from six hives", "smoked the hives and lifted the combs"],
    "Who is a pilot?": ["landed the jet in fog", "taxied the airliner off the runway"],
    "Who is a lawyer?": ["cross-examined the witness", "defended the accused before the jury"],
    "Who is a plumber?": ["soldered the leaking pipe", "unblocked three drains"],
    "Who is an astronomer?": ["measured the light of distant galaxies", "aimed the telescope at Saturn"],
    "Who is a tailor?": ["hemmed the trousers", "sewed new lapels on the jacket"],
    "Who plays chess?": ["castled early and gave up one rook", "gave checkmate with two bishops"],
    "Who is a hairdresser?": ["trimmed four fringes", "gave one client highlights and curls"],
    "Who is a photographer?": ["changed lenses and set the shutter speed", "developed film in the darkroom"],
    "Who is a surgeon?": ["removed one inflamed appendix", "transplanted two kidneys"],
}

_WHO = [
    "the baker", "a carter", "the ferryman", "two children", "the schoolmaster", "an old shepherd",
    "the miller",
]
_DID = [
    "walked past", "waited beside", "talked quietly near", "rested outside", "came back from", "stopped at",
]
_WHERE = [
    "the market", "the stone bridge", "the chapel", "the orchard", "the inn", "the pond", "the long barn",
]
_WHEN = [
    "in the morning", "after lunch", "towards evening", "at noon", "as usual", "a little later",
    "before dark",
]
_WEATHER = [
    "The air was mild", "The road was dry", "A light wind blew", "The sky stayed grey", "The river ran low",
]

# French, then English.
_SUBJECTS = [
    ("Le médecin", "The doctor"), ("Ma sœur", "My sister"), ("Un soldat", "A soldier"),
    ("Notre voisin", "Our neighbour"), ("La reine", "The queen"), ("Son père", "His father"),
    ("Un étudiant", "A student"), ("Cette femme", "This woman"), ("Votre ami", "Your friend"),
    ("L'enfant", "The child"), ("Le pêcheur", "The fisherman"), ("Leur mère", "Their mother"),
]
_VERBS = [
    ("a acheté", "bought"), ("a vendu", "sold"), ("a trouvé", "found"), ("a perdu", "lost"),
    ("a cassé", "broke"), ("a lavé", "washed"), ("a volé", "stole"), ("a réparé", "repaired"),
    ("a oublié", "forgot"), ("a apporté", "brought"),
]
_OBJECTS = [
    ("une voiture rouge", "a red car"), ("deux chaises", "two chairs"), ("un petit bateau", "a small boat"),
    ("trois bouteilles", "three bottles"), ("une vieille montre", "an old watch"),
    ("mes lunettes", "my glasses"), ("un couteau", "a knife"), ("quatre assiettes", "four plates"),
    ("une clé noire", "a black key"), ("des chaussures", "some shoes"), ("un vélo vert", "a green bicycle"),
    ("cinq boîtes", "five boxes"),
]
_TIMES = [
    ("hier", "yesterday"), ("ce matin", "this morning"), ("à minuit", "at midnight"),
    ("en hiver", "in winter"), ("avant le dîner", "before dinner"), ("l'année dernière", "last year"),
    ("après la guerre", "after the war"), ("pendant les vacances", "during the holidays"),
]
# fmt: on


def distinct(rng: random.Random, start: int, stop: int) -> Iterator[int]:
    """Numbers that never repeat. Once half of the range is used, it moves to longer ones."""
    while True:
        used: set[int] = set()
        while len(used) < (stop - start) / 2:
            if (number := rng.randrange(start, stop)) not in used:
                used.add(number)
                yield number
        start, stop = stop, stop * 10


def places(rng: random.Random) -> Iterator[str]:
    """Names that never repeat. The shortest come first, and after all of them, compounds."""
    for middle in _MIDDLES:
        names = [start + middle + end for start in _STARTS for end in _ENDS]
        yield from rng.sample(names, len(names))
    for number in distinct(rng, 0, len(_STARTS) ** 3):
        name = rng.choice(_ENDS)
        while True:
            number, digit = divmod(number, len(_STARTS))
            name = _STARTS[digit].lower() + name
            if not number:
                break
        yield f"Far{name}"


def prose(rng: random.Random) -> Iterator[str]:
    """Sentences in which nothing happens, and no number occurs."""
    while True:
        who, did, where, when = (rng.choice(words) for words in (_WHO, _DID, _WHERE, _WHEN))
        yield rng.choice(
            [
                f"{when.capitalize()}, {who} {did} {where}.",
                f"{who.capitalize()} {did} {where} {when}.",
                f"{rng.choice(_WEATHER)}, and {who} {did} {where}.",
            ]
        )


def sentence_pairs(rng: random.Random) -> Iterator[tuple[str, str]]:
    """French and English. No later pair shares a phrase with the first, so a wrong passage scores low."""
    slots = [rng.sample(phrases, len(phrases)) for phrases in (_SUBJECTS, _VERBS, _OBJECTS, _TIMES)]
    chosen = [phrases.pop() for phrases in slots]
    while True:
        french, english = (" ".join(words) + "." for words in zip(*chosen, strict=True))
        yield french, english
        chosen = [rng.choice(phrases) for phrases in slots]
