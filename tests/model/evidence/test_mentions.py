import pytest

from mckgc.model.evidence.mentions import find_mention

RIVALS = ["South Sudan", "Guinea-Bissau", "Papua New Guinea"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("South Sudan", "A city in South Sudan."),
        ("Sudan", "Between South Sudan and Sudan."),
        ("Sudan", "To the south, Sudan."),
        ("Nuku‘alofa", "Its capital is Nuku'alofa."),
        ("Spain", "Spain’s second city."),
        ("São Paulo", "Born in SAO PAULO."),
        ("São Paulo", "Born in Sa\u0303o Paulo."),
        ("St. Kitts & Nevis", "In Saint Kitts and Nevis."),
        ("Paris (Texas)", "Filmed in Paris."),
        ("Mamma Mia!", "She starred in Mamma Mia and others."),
        ("Djibouti", "A city in Djibouti."),
    ],
)
def test_a_whole_name_is_a_mention(name, text):
    assert find_mention(name, "Djibouti", text, RIVALS) == text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Nukus", "Its capital is Nuku'alofa."),
        ("Nuku", "Its capital is Nuku'alofa."),
        ("Sudan", "A city in South Sudan."),
        ("Guinea", "From Guinea-Bissau to Papua New Guinea."),
        ("South Africa", "In Africa, south of the desert."),
        ("South Sudan", "It lies to the south. Sudan is near."),
        ("Mexico", "Mexico City is large."),
        ("Mexico City", None),
    ],
)
def test_a_part_of_a_word_or_of_a_longer_name_is_no_mention(name, text):
    assert find_mention(name, "Mexico City", text, RIVALS) is None


@pytest.mark.parametrize(
    ("name", "text", "rivals", "expected"),
    [
        ("北京", "他出生于北京。", [], True),
        ("北京", "他毕业于北京大学。", ["北京大学"], False),
        ("北京", "北京大学位于北京。", ["北京大学"], True),
        ("北京", "先到河北，京城还远。", [], False),
        ("苹果(公司)", "苹果发布了iPhone手机。", [], True),
        ("iPhone", "苹果发布了iPhone手机。", [], True),
        ("京都", "東京都にある。", ["東京都"], False),
        ("京都", "東京都にある。", ["東京"], False),
        ("東京", "東京都にある。", ["京都"], True),
        ("京都（日本）", "東京から京都へ。", ["東京", "京都"], True),
        ("夏目 漱石", "作者は夏目漱石です。", [], True),
        ("インド", "インドネシアの島。", [], False),
        ("インド", "南インドの都市。", [], True),
        ("서울", "그는 서울에서는 살지 않았다.", [], True),
        ("인도", "인도네시아의 섬이다.", [], False),
        ("주시", "제주시에 있다.", [], False),
        ("경기", "경기도에 있다.", ["경기도"], False),
        ("เชียงใหม่", "เขาเกิดที่เชียงใหม่เมื่อปีก่อน", [], True),
        ("ลย", "จังหวัดเลย", [], False),
        ("ตาก", "ตากาล็อก", [], False),
        ("ວຽງຈັນ", "ລາວຢູ່ວຽງຈັນມາດົນ", [], True),
        ("ភ្នំពេញ", "គាត់រស់នៅភ្នំពេញ។", [], True),
        ("ရန်ကုန်", "သူသည်ရန်ကုန်မြို့တွင်နေသည်။", [], True),
        ("भारत", "दिल्ली भारत की राजधानी है।", [], True),
        ("भारत", "वह भारती है।", [], False),
        ("مصر", "وُلِدَ فِي مِصْرَ.", [], True),
        ("مصر", "هو مِصْرِيّ.", [], False),
    ],
)
def test_a_mention_is_the_longest_whole_name_in_any_script(name, text, rivals, expected):
    assert find_mention(name, "X", text, rivals) == (text if expected else None)


def test_a_labels_qualifier_is_a_mention():
    assert find_mention("Texas", "Paris, Texas", None, []) == "Paris, Texas"


def test_the_excerpt_is_around_the_whole_name():
    text = f"South Sudan {'x' * 200} in Sudan {'y' * 200}"
    assert find_mention("Sudan", "Nile", text, RIVALS) == f"…{'x' * 76} in Sudan {'y' * 79}…"
