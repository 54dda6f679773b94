"""Whether a field asks for a web or mail address, which stands in a link's target and not in its text.

A wrong yes costs a longer prompt, and a wrong no costs the value, so a doubt counts as yes.
"""

import re
import unicodedata

from traverse.base.patterns import lazy_re
from traverse.base.schema import Field, format_of

_HUMP = lazy_re(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = lazy_re("[\u0300-\u036f]")
# These mean an address wherever they stand.
_CERTAIN = lazy_re(
    r"\b(?:(?:\w{3,})?urls?|url\w+|uris?|hrefs?|(?:img)?src|srcset|https?|www|mailto|permalinks?|hyperlinks?)\b"
    r"|\b(?:web|internet|site|page|mail) ?(?:ad+res+e?|addresses)\b|\b(?:adresse|direccion|indirizzo|endereco) "
    r"(?:web|internet|electroni\w+|eletronico|du site|de la page)\b"
    r"|リンク|画像|写真|メール|サイト|ホームページ|链接|連結|鏈接|网址|網址|网站|網站|官网|图片|圖片|邮箱|郵箱|邮件|郵件|링크|이미지|사진|이메일"
    r"|웹사이트|홈페이지|رابط|صورة|[إا]لكتروني|קישור|תמונה|लिंक|वेबसाइट|ईमेल|ลิงก์"
)
# These name a link, or what a link leads to.
_LIKELY = lazy_re(
    r"\b(?:links?|\w{4,}links?|linked|liens?|enlaces?|vinculos?|collegament[oi]|ligacao|verweis|verlinkung|lank|lenke"
    r"|linki|linkki|odkaz|odnosnik|baglanti\w*|tautan|lien ket|ссылк\w+|посилання"
    r"|\w*websites?|web ?(?:sites?|pages?|seite)|home ?page|internetseite|(?:site|sitio|sito|pagina) (?:web|internet)"
    r"|hemsida|hjemmeside|webbplats|nettside|strona|witryna|саит\w*"
    r"|e ?mails?|mail|courriel|correo|e ?post|sahkoposti|почт[аы]"
    r"|\w*images?|imgs?|photos?|photographs?|pictures?|pics?|thumbnails?|thumbs?|logos?|avatars?|icons?|favicon"
    r"|screenshots?|imagen(?:es|s)?|imagem|immagin[ei]|\w*fotos?|\w*bild(?:er)?|afbeelding(?:en)?|zdjeci[ea]|obrazek"
    r"|resim|gorsel|gambar|изображени\w+|фото|картинк\w+"
    r"|pdfs?|downloads?|attachments?|data ?sheets?|datenblatt|brochures?|telechargement|descarga"
    r"|linked ?in|facebook|twitter|instagram|you ?tube|git ?hub|tik ?tok)\b"
)
# As the last word of a field's name, these are addresses too. In a sentence they are mostly something else.
_LAST_IN_NAME = lazy_re(
    r"\b(?:web|site|domain|video|audio|cover|poster|banner|gallery|file|manual|feed|rss|repo|repository|canonical"
    r"|socials?|social media|next page)s?$"
)
# "The price on the website" and "an image sensor" ask for no address.
_WHERE = lazy_re(r"\b(?:on|in|from|under|below|above|beside|auf|im|sur|dans|en|sul|nel|no|na|op)(?: \w+)? $")
_ATTRIBUTE = lazy_re(
    r" (?:sensor|stabili[sz]\w+|resolution|quality|size|format|count|speed|processor|processing|mode|subject|body"
    r"|caption|credit|width|height)s?\b"
)


def asks_for_address(field: Field, hint: str = "") -> bool:
    """By the field's format, its path, its description, or the job's hint for it."""
    if format_of(field) == "uri":
        return True
    if field.get("type") not in ("string", "array", "object"):
        return False
    name = _words(str(field.get("path")))
    texts = [name, _words(str(field.get("description", ""))), _words(hint)]
    return bool(_LAST_IN_NAME.search(name)) or any(map(_names_address, texts))


def _names_address(words: str) -> bool:
    if _CERTAIN.search(words):
        return True
    for found in _LIKELY.finditer(words):
        is_place = _WHERE.search(words, max(found.start() - 40, 0), found.start()) and "link" not in found[0]
        if not is_place and not _ATTRIBUTE.match(words, found.end()):
            return True
    return False


def _words(text: str) -> str:
    """In lower case and without accents, with one space between words: `imageURL` gives `image url`."""
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", _HUMP.sub(" ", text)).casefold())
    return " ".join(re.split(r"[\s\d!-/:-@\[-`{-~‘-‟]+", unicodedata.normalize("NFC", plain))).strip()
