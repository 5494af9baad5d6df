# ruff: noqa: RUF001, E501
"""The phrases here are model-written, like the tables that they test."""

import re

import pytest

import anyorder as ao
from anyorder.choices.constraints import phrases
from anyorder.choices.constraints.catch_alls import find_catch_all
from anyorder.choices.constraints.languages import all_languages, narrow
from anyorder.choices.decisions import anchors_of
from tests.support.data import row, texts
from tests.support.public import question_files

PLAIN = ["red", "loud", "blue"]
# "All of the above", then "none of the above", then other catch-alls.
CATCH_ALLS = {
    "Arabic": "كل ما سبق | لا شيء مما سبق | جميع الإجابات صحيحة | كلُّ ما ذُكر أعلاه | ليس أيًا مما سبق",
    "Bengali": "উপরের সবগুলো | উপরের কোনটিই নয় | সবগুলোই সঠিক | এর কোনোটিই নয়",
    "Chinese": "以上都是 | 以上都不对 | 以上全都是 | 以上均不正确。| 上述说法都正确 | 都不是 | 没有正确答案 | 以上皆非",
    "English": "All of the above | None of the above | All are correct | All three of the metals above | Neither of the two metals above | All the above metals | All previous answers | Every option above | All three",
    "French": "Tout ce qui précède | Aucune des réponses ci-dessus | Toutes ces réponses | Aucun de ces choix",
    "German": "Alle oben genannten | Keine der obigen Antworten | Nichts davon | Alle Aussagen treffen zu",
    "Hindi": "उपरोक्त सभी | उपर्युक्त में से कोई नहीं | इनमें से कोई नहीं | ये सभी",
    "Indonesian": "Semua di atas | Tidak ada jawaban di atas | Semua jawaban benar | Tidak ada yang benar",
    "Italian": "Tutte le precedenti | Nessuna delle precedenti | Tutto quanto sopra | Nessuno di questi",
    "Japanese": "上記のすべて | 上記のいずれでもない | すべて正しい | 該当なし",
    "Korean": "위의 모든 것 | 위의 어느 것도 아님 | 모두 맞다 | 정답 없음",
    "Portuguese": "Todas as anteriores | Nenhuma das alternativas acima | Todas estão corretas | Nenhum destes",
    "Spanish": "Todo lo anterior | Ninguna de las anteriores | Todas las medidas anteriores | Ambas son ciertas",
    "Swahili": "Yote hapo juu | Hakuna kati ya hayo hapo juu | Zote zilizotajwa | Hakuna jibu sahihi",
    "Yoruba": "Gbogbo èyí tó wà lókè | Kò sí èyíkéyìí nínú àwọn tí ó wà lókè | Gbogbo awon wonyi",
    "Czech": "Vše výše uvedené | Žádná z výše uvedených možností | Všechny odpovědi jsou správné",
    "Danish": "Alle ovenstående | Ingen af ovenstående | Ingen af disse",
    "Dutch": "Alle bovenstaande antwoorden | Geen van bovenstaande | Al het bovenstaande | Alle drie de bovenstaande metalen | Geen van deze",
    "Finnish": "Kaikki edellä mainitut | Ei mikään yllä olevista | Ei mikään näistä",
    "Greek": "Όλα τα παραπάνω | Κανένα από τα παραπάνω | Τίποτα από αυτά",
    "Hebrew": "כל האמור לעיל | אף אחת מהתשובות לעיל | כל התשובות נכונות",
    "Hungarian": "A fentiek mindegyike | A fentiek közül egyik sem | Mindegyik válasz helyes",
    "Norwegian": "Alle de ovennevnte | Ingen av alternativene ovenfor | Alle svarene er riktige",
    "Persian": "همه موارد فوق | هیچ‌کدام از موارد بالا | همه گزینه‌ها صحیح است",
    "Polish": "Wszystkie powyższe | Żadne z powyższych | Wszystkie odpowiedzi są poprawne",
    "Romanian": "Toate cele de mai sus | Niciuna dintre cele de mai sus | Toate variantele sunt corecte",
    "Russian": "Всё вышеперечисленное | Ничего из перечисленного выше | Все ответы верны | Нет правильного ответа | Ни один из вариантов",
    "Swedish": "Alla ovanstående | Inget av ovanstående | Alla alternativ är rätt",
    "Thai": "ทั้งหมดที่กล่าวมาข้างต้น | ไม่มีข้อใดข้างต้น | ถูกทุกข้อ | ไม่มีข้อใดถูก",
    "Turkish": "Yukarıdakilerin hepsi | Yukarıdakilerin hiçbiri | Hepsi doğru",
    "Ukrainian": "Усе вищезазначене | Жодне з перелічених вище | Всі відповіді правильні",
    "Vietnamese": "Tất cả các đáp án trên | Không có đáp án nào ở trên | Tất cả đều đúng",
}
REWRITTEN = [
    *("A und C", "Sowohl A als auch C", "Weder A noch C", "A et C", "Ni A ni C", "Tanto A como C", "A y C"),
    *(
        "a y c",
        "Sia A che C",
        "A e C estão corretas",
        "A dan C benar",
        "A na C zote",
        "A àti C",
        "A और C दोनों",
    ),
    *("A এবং C উভয়ই", "كل من A و C", "A和C", "A、C都对", "AC均正确", "Ａ和Ｃ", "（A）和（C）", "AとCの両方"),
    *("A와 C 모두", "A as well as C", "A together with C", "A combination of A and C", "A and C combined"),
]
HELD = {
    **dict.fromkeys(["A ja C", "Sekä A että C", "A и C", "Zarówno A, jak i C", "A in addition to C"], (0, 2)),
    **dict.fromkeys(["The first and third options", "أ و ج", "ক এবং গ উভয়ই", "A, jedoch nicht C"], (0, 2)),
    **dict.fromkeys(["The first two", "Die ersten beiden", "Les deux premières", "前两项都对"], (0, 1)),
    **dict.fromkeys(["A through C", "A-C", "A bis C", "The first three"], (0, 1, 2)),
    **dict.fromkeys(["Nur B", "Todas excepto B", "Only the second option"], (1,)),
    **dict.fromkeys(["前两者", "前二者都对"], (0, 1)),
    **dict.fromkeys(["The last two", "后两者"], (2, 3, 4)),
}
LOOK_ALIKES = [
    *("维生素A和C", "60岁以上", "不正确", "全部", "AB型", "A型", "Vitamin A und C", "Alle Menschen", "Keine"),
    *(
        "Todos los días",
        "Rien ne change",
        "上昇する",
        "위장",
        "सभी लोग",
        "Semua orang",
        "The first",
        "First aid",
    ),
    *(
        "All ages 18 and above",
        "All adults and above",
        "Все люди",
        "Нет",
        "Geen idee",
        "Alle kinderen",
        "Không đúng",
    ),
    *("A lack of vitamin C", "A landslide into a bay", "From A to C", "A = B", "The first two years", "a-b"),
]


def test_every_table_is_tested():
    assert {language.name for language in all_languages()} == set(CATCH_ALLS)


@pytest.mark.parametrize("language", CATCH_ALLS)
def test_a_catch_all_stays_last_in_every_rotation(language):
    everything, nothing, *others = (text.strip() for text in CATCH_ALLS[language].split("|"))
    for text in (everything, nothing, *others):
        assert [texts(variant)[3] for variant in ao.all_rotations(row([*PLAIN, text]))] == [text] * 3
    assert [find_catch_all(text).directional for text in (everything, nothing)] == [True, True]
    assert [find_catch_all(text).negative for text in (everything, nothing)] == [False, True]


def named_by(text):
    """An independent reading: the capitals or lone small letters, but for the words "A" and "y"."""
    return re.findall(r"[A-E](?![a-z])|\b[a-d]\b", narrow(text).removeprefix("A comb"), re.ASCII)


@pytest.mark.parametrize("text", REWRITTEN)
def test_a_sure_reference_names_the_same_options_in_every_order(text):
    variants = ao.all_permutations(row([*PLAIN, text]))
    assert len(variants) == 24
    for variant in variants:
        shown = texts(variant)
        written = shown[variant.criterion.option_ids.index("o3")]
        assert {shown["ABCD".index(label.upper())] for label in named_by(written)} == {"red", "blue"}
        assert (len(written), written.isascii()) == (len(text), text.isascii())
        assert list(anchors_of(variant).references) == [shown.index(written)]


@pytest.mark.parametrize(("text", "held"), HELD.items())
def test_an_unsure_reference_holds_still_what_it_names(text, held):
    listings = [texts(variant) for variant in ao.all_permutations(row([*PLAIN, "soft", text]))]
    assert tuple(k for k in range(5) if len({listing[k] for listing in listings}) == 1) == held
    assert all(text in listing for listing in listings)


@pytest.mark.parametrize("text", LOOK_ALIKES)
def test_a_look_alike_moves_as_it_is(text):
    listings = {texts(variant) for variant in ao.all_permutations(row([*PLAIN, text]))}
    assert (len(listings), {frozenset(listing) for listing in listings}) == (24, {frozenset([*PLAIN, text])})


def test_letters_of_the_question_are_told_beside_chinese_characters():
    assert anchors_of(row([*PLAIN, "A和C"], question="点A、点B和点C中哪些在圆上？")).doubts == (3,)
    assert len(anchors_of(row([*PLAIN, "A before C"], question="Tasks A and C run. When?")).movable) == 4


def test_full_width_letters_are_labels():
    assert [phrases.as_letter(text) for text in ("Ａ", "（ｂ）", "Ｃ．", "红")] == ["A", "B", "C", None]


def detected(decision):
    anchors, shown = anchors_of(decision), texts(decision)
    return [shown[p] for p in (*anchors.references, *anchors.doubts, *anchors.last, *anchors.stranded)]


def test_no_false_detection_on_the_public_benchmarks(shared):
    files = [*question_files(shared), *(shared / "choices" / "mmlu").iterdir()]
    decisions = [each for file in files if "ai2" not in file.name for each in ao.load_decisions(file)]
    hits = [text for decision in decisions for text in detected(decision)]
    print(f"{len(hits)} of {sum(len(texts(each)) for each in decisions)} options in {len(decisions)} rows")
    stock = re.compile(r"above|below|of these|^(both|either|n\w+ther) \(?\w\b|\(A\) and \(B\)", re.IGNORECASE)
    assert (len(hits), [text for text in hits if not stock.search(text)]) == (98, [])


def test_no_false_detection_in_news_of_three_languages(shared):
    news = " ".join(file.read_text("utf-8") for file in (shared / "positions" / "ntrex").iterdir())
    clauses = {clause.strip() for clause in re.split("[,.:;\n]", news) if clause.strip()}
    print(f"{len(clauses)} clauses")
    assert [clause for clause in clauses if detected(row([*PLAIN, "soft", clause]))] == []
