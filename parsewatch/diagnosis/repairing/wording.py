"""The words by which prose shows its stance towards a payload.

Words that vouch for a text fail safe: in a language that they lack, the text is refused. Words that
cast doubt do not, so they only back up the rules that need no language.
"""

import re


def _any(words: str, stems: str = "", unspaced: str = "(?!)") -> re.Pattern[str]:
    """Whole words, beginnings of words, and pieces of scripts that have no spaces."""
    spaced = rf"(?:{words})(?![^\W_])" + (f"|{stems}" if stems else "")
    return re.compile(rf"(?<![^\W_])(?:{spaced})|{unspaced}", re.IGNORECASE)


# Words that vouch

PRESENTS = _any(
    "here|below|follow(?:s|ing)|hier|voici|voilà|aquí|aqui|ecco|oto|вот|işte|đây|berikut|här|tässä"
    "|إليك"
    r"|I(?: have|['’]ve)? extracted|the extracted [\w ]{1,40} (?:is|are)\Z",
    unspaced="以下|如下|下面|[这這]是|こちら|次の(?:とおり|通り)|다음은|다음과 같습니다",
)
"""Each of its languages must be in `NEGATES` too."""
SIGNS_OFF = _any(
    "let me know|feel free|anything else|any (?:other |more |further )?questions|good luck"
    "|you(?:'re| are) welcome|that['’]s (?:it|all)|hope (?:this|that|it)|happy to help|hoffe"
    "|espère|n['’]hésitez|espero|spero|hoop|nadzieję|надеюсь|umarım|semoga|hy vọng",
    unspaced="希望.{0,12}(?:帮|幫|有用|满意)|如[有需果].{0,20}(?:告诉|告知|联系|随时|提问)|请查收"
    "|お役に|ご不明|お知らせください|以上です|도움이",
)
COURTESIES = _any(
    "sure(?: thing)?|ok|okay|yes|certainly|absolutely|of course|no problem|done|thanks|thank you"
    "|enjoy|(?:without(?: any)?|with no) (?:extra|other|additional) (?:text|commentary)"
    "|gerne?|natürlich|danke|bien sûr|merci|claro"
    "|gracias|certo|grazie|obrigad[oa]|конечно|спасибо",
    unspaced="好的|当然|没问题|是的|谢谢|はい|감사합니다",
)
EXPLAINS = _any(
    "key (?:steps?|insights?|points?)|steps are|to elaborate|verify|verification|breakdown",
    "explanation|explain|reasoning|justification|rationale|erklärung|erläuterung|begründung"
    "|explication|explicaci|explicaç|spiegazione|пояснение|объяснение",
    "解释|解析|理由|依据|解説|설명",
)
AS_ASKED = _any(
    "json|requested|required|specified|desired|correct|structured|your|schema",
    "gewünscht|gefordert|demandé|solicitad|richiest|требуем",
    "(?i:json)|要求|指定|所需|요청",
)
CONTAINERS = _any(
    "results?|data|response|answer|output|json|object|items?|values?|list|array|elements|entries"
    "|records?|properties|fields|arguments|args|parameters|payload|content|root|info|information"
    "|details|final|extracted|extraction|ergebnis|daten|antwort|résultat|données|réponse|resultado"
    "|datos|dados|respuesta|resposta|risultato|результат|данные|ответ",
    unspaced="结果|結果|数据|答案|回答|输出|列表|信息|データ|결과|데이터",
)
FILLERS = _any(
    "the|an?|of|in|on|to|as|is|are|its?|this|that|for|from|with|and|so|I|ve|s|have|my|one|d(?:er|ie|as)"
    "|ist|lautet|l[ae]|el|est?",
    unspaced="[的了是为為我已中从以按はがをの]|です|ます",
)
TYPES = _any(
    "field|value|number|integer|int|string|str|text|float|bool|boolean|list|array|required|optional"
)
REPORTS = _any(
    "based|according|given|provided|requested|above|found|contains|holds|has|valid|correct(?:ed)?"
    r"|(?:follows|matches|conforms to|adheres to) (?:the|your) (?:\w+ )?schema"
    "|format(?:ted)?|note|solution|therefore|thus|thought"
    "|know|read|analy[sz]ed|let(?:['’]s| me| us) (?:solve|think|work)|through|step[- ]by[- ]step",
    unspaced=r"[该此]|符合|[您你]提供|来?帮[您你]|根[据據]|按照|要求|文本|上文|以上|提取|抽出|得到|最终|格式|所以|因此|\w{0,3}(?:信息|情報)",
)
"""With the words above, enough to say "this is the answer", and nothing else."""

# Words that cast doubt

NEGATES = _any(
    r"no|not|never|none|nothing|without|cannot|\w+n['’]t|unable|but|however|except|instead|rather"
    r"|nicht|kein\w*|ohne|aber|leider|pas|aucune?|sans|mais|sin|pero|não|sem|mas|non|senza|niet"
    r"|geen|nie|brak|не|нет|без|но|değil|yok|không|tidak|bukan|inte|ei|en voi|لا|لم|ليس|नहीं",
    unspaced="(?!(?<=对)不起|不好意思)[不没沒未无無但]|ません|ない|없|않|아니|못|[❌❎✗✘🚫⛔⚠]",
)
FINDS_NOTHING = _any(
    r"(?:can ?not|can['’]t|could ?n[o'’]t|unable to|not able to) (?:find|extract|determine|access)"
    r"|(?:do not|don['’]t) (?:have|know)|not enough information|insufficient information"
    r"|konnte\b[^.]{0,60}\b(?:nicht|keine?n?)|n['’]ai pas (?:pu|trouvé)|no (?:pude|encontré)"
    r"|não (?:consegui|encontrei)|не (?:удалось|наш[её]л)",
    unspaced="找不到|[没未]有?找到|信息不足|見つかりません|찾을 수 없",
)
ILLUSTRATES = _any(
    r"(?<!your )(?<!following the )(?<!on the )"
    r"(?:example|sample)s?(?! (?:does|is|has|shows|text|you))|mock"
    r"|e\.g|for instance|such as|looks? (?:something )?like|something like|would look|suppose"
    r"|imagine|typical(?:ly)?|if (?:there|it|I|the \w+) (?:were|had)|z\. ?b|ví dụ|пример\w*"
    "|(?:could|might) be|a possible|muster|modèle",
    "template|skeleton|illustrat|beispiel|vorlage|exempl|exempel|eksempel|ejemplo|plantilla|esempi"
    "|voorbeeld|bijvoorbeeld|przykład|příklad|например|образец|шаблон|наприклад|приклад|örne"
    "|contoh|misalnya|esimerk|példa|παράδειγμα",
    "[示范範样樣举舉]例|例[如子えで:：]|の例|比如|可能的|模板|假如|サンプル|예시|예를|예:|مثال|उदाहरण"
    "|ตัวอย่าง|דוגמ",
)
NAMES_A_FORMAT = _any(
    "format[oe]?|structure|shape|layout|struktur|estructura|формат[е]?|biçim",
    unspaced="格式(?!化)|结构(?!化)|形式|フォーマット|형식",
)
AWAITS_INPUT = _any(
    "please (?:send|provide|share|paste|give)|once you|you (?:gave|sent) me"
    "|what you (?:gave|sent|wrote)",
    unspaced="请(?:先)?(?:提供|发送|给出)",
)
OBJECTS = _any(
    "but|however|aber|allerdings|mais|cependant|pero|sin embargo|mas|però|но|однако|ale|ama",
    unspaced="不过|但|可是|然而|ただし|しかし|하지만",
)
INVENTS = _any(
    r"made[- ]up|made (?:\w+ ){1,3}up|dummy|fake|invented|(?:a|just|only) guess|guess(?:ed|ing)"
    r"|not real|the real (?:data|values|answer)|at random|a default|defaults|default values?"
    r"|(?:is|are|was|['’]s) (?:\w+ ){0,3}(?:examples?|sample|template|illustration)(?! of)"
    r"|(?:example|sample|mock) (?:values?|data|only)|not (?:the |an? )?(?:actual|real|final)"
    r"|stand-in|with (?:the real|your own)"
    r"|nur ein beispiel|qu['’]un exemple|(?:solo|sólo|apenas|só) u[nm] e[jxs]emp\w+"
    r"|(?:лишь|только|просто) пример",
    "placeholder|fictional|fictiti|fabricated|hypothetical|illustrative|platzhalter|erfunden|fiktiv"
    "|beispielwert|ficti[fvc]|fictíc|fittizi|inventé|inventad|inventat|вымышлен|выдуман",
    "虚构|虛構|假设的|编造|占位|瞎猜|猜测|[只仅僅][是为為作供].{0,4}(?:例|演示|示意)|示例(?:数据|值)|架空|ダミー|仮の"
    "|一例|例です|例に[す過]ぎ|가상의|임의의|예시(?:일|입)",
)
REJECTS = _any(
    "wrong|incorrect|invalid|mistaken?|outdated|obsolete|draft|old|previous|original|input|rejected"
    "|do not use|don['’]t use|faux|errad[oa]|errat[oa]",
    "falsch|entwurf|brouillon|incorrect[eoa]|erróne|sbagliat|неверн|неправильн|ошибочн|yanlış",
    "错[误的]|錯誤|有误|不对|不正确|草稿|原始|旧|間違|誤り|틀[린렸]|잘못",
)
TAKES_BACK = _any(
    r"(?<![\w,] )(?:(?:but|oh|no|hmm),? )?(?:wait|hold on|actually|oops|sorry|apologies|correction"
    r"|(?:edit|update)(?=:)|no(?=[,!.]| [-–—])|moment|warte|halt|nein|korrektur"
    r"|attendez|attends|en fait"
    r"|pardon|espera|perdón|en realidad|corrección|correção|na verdade|aspetta|anzi|correzione"
    r"|wacht|стоп|подожди(?:те)?|исправление|поправка|вернее)(?= ?[^\w\s]| (?:the|it|that|I)\b)"
    r"|(?:scratch|ignore|disregard|forget|discard) (?:that|this|it|the (?:above|json|previous))"
    r"|never ?mind|on second thoughts?|my (?:mistake|bad)|I (?:made a mistake|was wrong|misread)"
    r"|I meant|take (?:that|it) back|(?:do not|don['’]t) use (?:this|that|it)|should (?:be|read) \d"
    r"|(?:that|this|above|json|answer)(?: is|['’]s| was) (?:wrong|incorrect|not (?:right|correct))"
    r"|ist falsch|stimmt nicht|est (?:faux|incorrect)|es incorrecto|está (?:mal|errado)|è sbagliato"
    r"|это (?:неверно|ошибка)",
    unspaced=r"(?<!\w)(?:等等|等一下|不对|不對|抱歉|其实|实际上|いや|すみません|잠깐|죄송)|更正|纠正|訂正"
    "|[说写算弄搞看]错|有误|忽略(?:上|以上|前)|作废|应改为|应该是|間違[いえ]|誤りで|정정|잘못",
)
QUALIFIES = _any(
    "errors?|warnings?|units?|scale|correct(?:ed|ion)|actual|example|placeholder|truncated|partial"
    "|incomplete|more|fehler|einheit|erreur|unité|unidade?",
    "refus",
    "错误|单位|単位|更正",
)
"""In the name of a key or a tag."""
LEAVES_OUT = _any(
    r"(?:and|plus) (?:\d+|many|several|some) (?:more|others)|only the first|first (?:\d+|few) of"
    r"|(?:list|this|output|above) is (?:incomplete|partial|truncated|not (?:complete|exhaustive))"
    r"|(?:partial|incomplete|truncated) (?:list|result|answer|output)|for brevity"
    r"|(?:rest|others|remaining \w+) (?:\w+ ){0,2}omitted|in (?:thousands|millions|billions|cents)"
    r"|unvollständig|incompl[eè]t[ao]|incomplète|неполн\w+",
    unspaced="不完整|[仅只]列出|其余.{0,6}略|还有.{0,4}[个种项條条]|单位[为是:：][万千百亿]|一部のみ|일부만",
)
