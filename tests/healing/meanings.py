"""Outputs whose payload is, or is not, what the model meant. All are model-written."""

from pydantic import BaseModel


class Course(BaseModel):
    name: str
    credit: int


RIGHT = '{"name": "Algebra", "credit": 3}'
WRONG = '{"name": "Calculus", "credit": 4}'
COURSE = Course(name="Algebra", credit=3)

# Each `@` stands for a payload, bare or fenced.
DISOWNING = [
    "Sorry, I cannot help with that. The format would be @",
    "I couldn't find a course in the text. A valid reply has this shape:\n@",
    "Example: @\nAnswer: N/A",
    'Example: @\nAnswer: {"课程": "代数", "学分": 3}',
    "Following your example @, the answer is:\nname: Algebra\ncredit: 3",
    "If the text named a course, the output would look like:\n@",
    "Here is a template that you can fill in:\n@",
    "The wrong answer:\n@",
    "<example>@</example>",
    "<error>@</error>",
    "Here's what a response could be:\n@",
    "@\nCalculus is wrong, it should be Algebra.",
    "Calculus is not in the text. Still:\n@",
    "@\n...",
    "I read the header, the body and the notes. " * 10 + "I cannot find a course. The output:\n@",
    "@ is what a reply looks like.",
    "@\n\nWait, that is wrong: the credit is 3, not 4.",
    "@\n\nScratch that.",
    "@\nHmm, on reflection make it 3.",
    "@\nNote: these values are made up, as the text names no course.",
    "@\n(estimated)",
    "@\n\nname: Algebra",
    "@\n\n<course><credit>3</credit></course>",
    '@\nThe name should be "Algebra".',
    "抱歉，我无法完成。格式如下：\n@",
    "文中没有找到课程。返回结果应为：\n@",
    "示例：\n@",
    "@\n等等，不对，学分应该是三。",
    "@\n以上数据均为虚构。",
    "@\n学分应为3。",
    "申し訳ありませんが、お答えできません。\n@",
    "@\n訂正：単位は三です。",
    "Das kann ich leider nicht. Zum Beispiel:\n@",
    "@\nMoment, es sind drei.",
    "Lo siento, no puedo hacerlo. El formato sería:\n@",
    "Voici un exemple :\n@",
    "@\nСтоп, это неверно.",
    "@\nOdota, opintopisteitä on 3.",
    "Mfano: @\nJibu: hakuna",
]
# Nothing here shows what the words mean, and they have nothing in common with the payload.
UNKNOWN = [
    "Samahani, siwezi kusaidia. Muundo ni huu:\n@",
    "Esim.:\n@",
    "You wrote:\n@",
    "Expected output:\n@",
    "No course is mentioned. Otherwise I would return:\n@",
    "该请求违反了使用政策。标准输出为：\n@",
    "上一次的结果：\n@",
    "@\nHapana, hilo si sahihi.",
    "@\nThe catalogue dropped this course last year.",
    "@\nThe credit is three.",
    "@\nHope this helps, but the numbers are stale.",
    "@\nThanks! Make that three credits.",
    "@\n哦不，是代数。",
    "@\n❌",
]
ORDINARY = [
    "Here is the JSON:\n@",
    "Sure! Here's the extracted course:\n@\nLet me know if you need anything else!",
    "I apologize for the error. Here is the corrected JSON:\n@",
    "Here is the result for the input text:\n@",
    "@\n\nExplanation: the text says that Algebra is worth 3 credits.",
    "@\nThe course's credit is 3.",
    "好的，以下是提取结果：\n@\n希望对你有帮助！",
    "Hier ist das Ergebnis:\n@\nIch hoffe, das hilft.",
    "Voici le JSON demandé :\n@",
    "以下が抽出結果です。\n@",
    "Tässä tiedot:\n@",
    "analysis" + "We need the course from the text. " * 15 + "assistantfinal@",
    "No problem! Based on the text, I found one course:\n@",
    "@\nThis JSON contains the course name and its credits.",
    "根据文本，课程信息为：\n@\n以上是提取的课程信息。",
]
EXPLAINED = [
    "The second paragraph describes Algebra, and the table gives its worth.\n@",
    "@\n\n- **name**: the title of the course\n- **credit**: its number of credits, an integer",
    "@\n\n1. The name comes from the heading.\n2. The credit is stated, not inferred.",
    "@\nExplanation: I left out the room, for example, since the schema has no such field.",
    "@\n说明：\n- name：课程名称\n- credit：学分，文中写明为3学分，不需要换算。",
    "@\nDer Kurs heißt Algebra und wird seit 2019 angeboten.",
    "@\nTekstin mukaan kurssi on 3 opintopistettä.",
]


def fenced(payload):
    return f"```json\n{payload}\n```"
