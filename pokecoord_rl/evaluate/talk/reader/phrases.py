"""The English that the rule-based reader knows, over the symbols of `naming`. All else makes it abstain."""

import re

from pokecoord_rl.game.prompts.replies import DAMAGE_WORDS, GUARD_WORD


def _any(*choices: str) -> str:
    return f"(?:{'|'.join(choices)})"


def _words(*choices: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){_any(*choices)}(?!\w)")


_SLOT = r"(?:(?:-hand)? (?:one|foe|side|slot|mon|pokemon|target|opponent|enemy))?"
FOE = r"(?:(?:the|that|their) )?(?:(?:weakened|low|last|opposing|enemy|other) )?" + _any(
    rf"(?:(?:left|right) )?[ⓁⓇ](?: (?:on|in) the (?:left|right){_SLOT})?",
    r"(?:left|right) Ⓧ|(?:Ⓧ|one|foe) on the (?:left|right)",
    rf"(?:left|right)(?<! is right)(?! now| away| after| call| move| choice| play){_SLOT}(?: [ⓁⓇⓍ])?",
)
_JOINS = r"(?:and|but|so|or|while|then|because|since|as(?! well)|which|before|(?:even )?though|&|(?<!tera )\+) "
SENTENCE = re.compile(r"(?<!sp\.)(?<=[.!?;])\s+")
CLAUSE = re.compile(rf"( ?(?:[,:()—–]| - ) ?(?:{_JOINS})?| {_JOINS})")
_LEAD = (
    r"(?:(?:ok|okay|alright|sure|yes|yeah|yep|k|so|then|and|but|now|also|actually|meanwhile|instead|first|fine|just"
    r"|while|this turn|this time|next turn|for now|in that case|in the meantime|after that|therefore|naturally) )*"
)
LEAD = re.compile(_LEAD)
_ADVERBS = r"(?:(?:just|also|now|then|simply|still|definitely|instead|first|really|safely|please|much|only|already) )*"
_VERBS = _any(
    "use|click|go|stick|fire|throw|set|put|get|open|lead|start|follow|finish|attack|strike|pivot"
    "|heal|boost|drop|launch",
    "aim|send|pick|choose|hit|spam|lock|commit|land|give|try|switch|grab|take|swing|sit|bring|blast|break|cover|pop",
    "add|lend|redirect|stay behind|hide|keep \\w+ing|point",
)

# Time, doubt and second thoughts.
NOW = _words("this turn|this round|this time|now|immediately|right away")
LATER = _words(r"next|later|afterwards?|after that|following turn|turn after|in \w+ turns|turn (?:two|2)")
HAS_CONDITION_IN_TIME = _words(r"(?<!going )(?<!go )after(?! that)(?!wards?)|(?<!this )once|when")
PAST = _words("last turn|last time|earlier|previous|thanks|thank you|nice|said|suggested|asked|was|were|did|hindsight")
UNSURE = _words(
    "if|unless|either(?! way)|otherwise|maybe|perhaps|depending|whichever|whether|torn|both of us",
    r"or (?:\w+ ){0,3}<\w+>|<\w+> or [ⓁⓇ]|[ⓁⓇ] or [ⓁⓇ]",
)
RETRACTS = _words(
    "(?<!can )wait|scratch|never ?mind|nvm|forget|kidding|second thought|ignore that|i meant?|make that|oops|typo",
    "actually|cancel that|changed? my mind|correction|^(?:no|nope|hmm)$",
)
NEGATES = _words(
    r"\w+n't|not|no|never|avoid|skip(?:ping)?|hold(?:ing)? (?:off|back)|away from|clear of|refrain|without|forget",
    "neither|redundant|wasted?|pointless|useless|stop using|leave|anything but",
)
HOLDS_BACK = _words(r"sav(?:e|ing)|keep(?:ing)?(?! \w+ing)")
TAG_QUESTION = re.compile(r", (?:ok|okay|alright|right|yeah|sound good|deal)\?$")

# What stands before a move in its clause.
REFERS_TO_MOVE = re.compile(
    r"\b((?:use|using|click|clicking|throwing|firing|fire|aiming|setting|set|spending|send|(?<=don't )\w+|skip"
    r"|go(?:ing)? (?:with|for)|(?<=i will )do) )(?:it|that)\b(?! (?:turn|opening|time))|^(please don't|don't)$"
)
ALTERNATIVE = re.compile(r"(?:^not|instead of|rather than|than|over) (?:using |a |an |my |your )?$")
RECEIVES = re.compile(rf"{FOE} (?:gets|eats|is getting|will get) (?:my |an? )?")
BOTH_USE = re.compile(r"(?:(?:let's|we|we will|we should) both(?: use| click)?|double) ")
NOT_THE_TEAMS = re.compile(
    rf"(?:[ⓁⓇ]'s|their|its|^(?:i think |i expect )?(?:{FOE}|they|both of them) (?:\w+ ){{0,4}}"
    r"(?:used|has|have|shown|revealed|knows?|will|might|may|could|can't|(?<!weak )to|is|are"
    r"|expect)(?: \w+ly| just)?) (?:use )?$"
)
I_WONT = re.compile(r"i (?:won't|will not|can't|am not|don't)\b[^<]*")
I_WILL = re.compile(
    _any(
        rf"(?:i think )?(?:i|Ⓢ|my Ⓢ) {_ADVERBS}"
        + _any(
            rf"will|(?:am|is) {_ADVERBS}(?:(?!think|expect|consider)\w+ing|about to|(?:choice.)?locked into)",
            f"am|plan|intend|have to|need to|have decided|uses|{_VERBS}",
        ),
        "let me|i|me|my (?:plan|move|pick|choice|play) is|my turn to",
    )
    + " (?P<means>.*)"
)
YOU_DO = re.compile(
    _any(
        "(?:can|could|would|will) (?:you|Ⓟ)|(?:can|could) i (?:get|have|ask for)|any chance you (?:could|can)|mind",
        rf"(?:i think )?(?:you|Ⓟ) {_ADVERBS}(?:should|must|(?:will )?need to|have to|can|are free to|uses)",
        rf"(?:i|we) {_ADVERBS}(?:need|want|would {_ADVERBS}(?:like|love|prefer|rather|appreciate)|suggest|recommend)"
        "(?: that)?(?: you)?(?: to)?",
        "how about(?: you)?|why not|why don't you|please|have Ⓟ|make sure(?: to| you)?|be sure to|remember to",
        r"don't forget to|feel free to|go ahead|your best \w+ is|yours should be",
        "(?:this|that|it|now) is (?:your|a good|the) (?:free )?(?:window|chance|time|turn)(?: for you)? to",
        "(?:that |this |which )?(?:frees you to|leaves you free to|(?:should )?gives? you (?:room"
        "|a window) (?:to|for))",
        "would you mind|you would better",
        rf"you(?= (?:$|(?:{_VERBS}|just) ))",
    )
    + " (?P<means>.*)"
)
YOU_DONT = re.compile(
    _any(
        "(?:please |just |you )?(?:don't|never|avoid|no|let's not|hold (?:off|back) on|skip|stay away from|stop)",
        "(?:please )?(?:refrain from|steer clear of)|(?:there is )?no (?:need|reason) (?:for you to|for|to)",
        "you (?:shouldn't|should not|must not)|i would (?:rather|prefer) you (?:didn't|not|don't)",
        "(?:can|could) you (?:please )?(?:not|avoid)",
    )
    + " (?:(?:use|using|click|clicking|go for|going for|bother|with|waste|spend|try|risk|pick|choose|touch|set|up|fire"
    "|off|your|turn|the|this|on|a|an|another|more|even|get greedy) )*"
)
IMPERATIVE = re.compile(
    rf"{_VERBS}\b.*|(?!(?:the|that|this|it|they|we|a|my|with|let's)\b)[a-z]+ (?:.* )?(?:with|using) (?:\w+ )?"
)
UNDER_WAY = re.compile(r"(?:[a-z]+ing\b|time for |it is ).*")
BARE = re.compile(rf"(?:{_any(*DAMAGE_WORDS, GUARD_WORD, '-?[0-9]+%(?:ko)?', 'x[0-9.]+')} )?(?:tera (?:\+ )?)?")
WITH_ARTICLE = re.compile(r"(?:with )?(?:a|an|one more|another) ")
IS_THE_MEANS = re.compile(
    r"(?!.*\b(?:for you|from|stop|block|avoid|survive|dodge|let|boost\w* your|enable)\b(?!.* (?:with|using) ))"
    r"(?:[\w'ⓁⓇⓈⓅⓍ+%-]+ ){0,10}"
)
ONLY_TELLS = _words(
    "last turn|thanks for|sorry about|nice|good call on|used|hindsight|blocks?|blocked|ignores?|turns of|immune to",
    r"(?:we both|both of us|i|you) (?:know|have(?: got)?) <\w+>|after (?:those|that|the)|from (?:my|your) <\w+>",
)

# What stands after it.
IS_DESCRIBED = re.compile(
    rf"(?: (?:on|into|against) {FOE})?(?: (?:only|also|still|just|never|barely|really|always))? "
    r"(?!this\b|us\b|please)(?:is|isn't|was|does|did|will|would|should|can|could|has|plus|\w+n't|\w+[^s ]s|\w+ed)\b"
)
IS_CHOSEN = re.compile(
    rf"(?: (?:on|into) {FOE})? (?:(?:is )?(?:going|coming|incoming)|goes(?! through| first)|should go|it is"
    r"|(?:is|'s) my (?:play|pick|move|choice|best)|is the (?:play|move|better choice|right call)"
    r"|does the job|is enough|from (?:me|you))\b"
)
WILL_SUCCEED = re.compile(
    rf"(?: (?:on|into) {FOE})?(?: this turn)? (?:(?:will|should|can) (?:just |easily )?(?:ko|knock"
    r"|finish|take|break|drop"
    r"|erase|flatten|handle|clean|do|land|guarantee|cut|wipe|crush|bring|be (?:enough|plenty|a clean|just enough))"
    r"|is (?:a (?:guaranteed|sure|clean)|much (?:stronger|better)|safer|plenty|your best)|takes out"
    r"|wipes out|finishes)\b"
    r"(?! (?:you|me|us|nothing|little)\b)"
)
DOES_BADLY = re.compile(
    r" (?:doesn't|won't|wouldn't|does nothing|did|ate|went|wore off|was|ends|expires|lasts|(?:has )?\w+ed\b"
    r"|has \w+ (?:more )?turns?|(?:is|would be) (?:only|too|redundant|pointless|useless|resisted|neutral|still up"
    r"|already|up|active|disabled|out of|no longer|suicide))"
)
GOES_ON = re.compile(
    rf"$| (?:{FOE}|(?:on|into|at|against|onto|vs|the|it|that|them|him|her|to|for|from|this|next|now|first|again|here"
    r"|up|out|off|instead|rather|not|please|too|as|right|away|tera|in|you|me|us|yourself|myself|both|with|there|later"
    r"|yet|going|incoming|anyway|one|self|partner|foes|all|is|goes|should|until|\w+ly|afterwards?)\b)"
)
PURPOSE = re.compile(r" (?:to(?! the (?:left|right)\b| [ⓁⓇ])|for|in case|hoping|instead of|rather than|not|with)\b")
PRONOUN = _words("it|its|him|her|that one|that thing|there|same target")
ONLY_ASIDES = re.compile(
    r"(?: (?:this turn|this time|right now|now|first|again|here|please|too|as well|instead|tera|up|out|next turn|later"
    r"|immediately|anyway|(?:from|on) (?:me|you)|you|me|partner|self|on your partner|on itself))*"
)
FROM_ME = _words("from me|for me|on my (?:side|end)|myself")
FROM_YOU = _words("from you|for you|on yours?|yourself|please")

# Clauses that name no move.
AGREES = re.compile(
    r"(?:(?:ok|okay|k|kk|sure|yes|yeah|yep|agreed|i agree|got it|sounds (?:good|great)|will do|deal|understood|exactly"
    r"|roger(?: that)?|copy(?: that)?|(?:good|fair) (?:call|idea|plan|point|catch)|that works|works for me|perfect"
    r"|you are right|on it|fine|alright|to me) ?)+"
)
CORRECTS = _words("correction|(?:small|quick|one) fix|not quite|that is (?:wrong|not right|incorrect)")
ASKS_ABOUT = re.compile(
    _LEAD
    + _any(
        "(?:should|shall|do|am|would) (?:i|we)|(?:do|did|have|are) you|(?:do you )?want me|can you (?:survive|take a)",
        "would you (?:rather|prefer|like)|is|are|does|did|has|was|what|which|who|how(?! about)|why did|when|where",
        r"any idea|(?:will|would|can) (?:your|my|a|<\w+>|[ⓁⓇ]|it|they)",
    )
    + r"(?!\w)"
)
IS_FILLER = re.compile(
    r"(?:(?:so|then|and|but|now|also|well|thanks|thank you|please|partner|nice|great|good|hey|careful|heads.up|fyi|note"
    r"|watch out|no|nope|wait|actually|sorry|though|right|hmm|plan|my plan|first|meanwhile|remember|this turn|relax"
    r"|next turn|for now|tera|be careful|just in case|for reference|(?:nice|good|great|well) \w+"
    r"|-?\d+%(?:ko)?|[ⓈⓅ]) ?)*"
)
# Any other verb may stand for a move, as "burn" does for Will-O-Wisp.
MAY_PLAN = _words(
    rf"(?:i will|i am going to|let me) {_ADVERBS}(?!(?:be|handle|deal|switch|tera|terastallize|survive|outspeed|move"
    r"|know|tell|let|worry|have|need|faint|live|see|hold|adapt)\b)\w+",
    rf"i am {_ADVERBS}(?!switching|holding|expecting|thinking|hoping|guessing|flying|sitting|staying|trying)\w+ing",
    rf"^\w+ing(?:$| (?:it|you|up|now|that|into|{FOE}))(?!.* (?:is|will|would|can|has|was)\b)",
    "my (?:move|pick|choice|play|target)|for me|from me|mine|covered|i take|i have got|i am on|my turn|^let's",
)
MAY_ASK = _words(
    "please|you (?:should|can|could|need|do)|(?:can|could|would|will) you|you to|yours|for you|from you|your play",
    "^let's|go for it|do it",
    r"^you (?!are|have|were|\w+ed\b|out|resist|move|will|won't|would|can't|took|deal|handle|don't|just \w+ed)\w+",
)
MAY_FORBID = re.compile(
    r"(?:don't|never|avoid|skip|you shouldn't)\b(?! (?:worry|have|know|need|want|think|forget|count|feel|you think))"
)
ACTS_TOGETHER = _words("too|as well|also|same|follow|add|finish|both (?:on|into|hit)|together|join|pile|double")
NAMES_A_FOE_ITS_OWN_WAY = _words("the one|target|mine|into the")
# "Flatten it" and "pump on left" may name a move, and so may anything that is not English.
MAY_COMMAND = re.compile(rf"\S+(?: \S+)?$|\w+ (?:\w+ the|(?:on |into |at )?(?:{FOE}|it|them|that|the|up|yours?))(?!\w)")
ENGLISH = _words(r"the|of|to|at|for|with|my|your|our|their|its|it|us|you|that|this|them|up|out|and|by|\S+'s")
STATES = re.compile(
    r".*\b(?:is|are|am|was|were|has|have|isn't|aren't|will|won't|would|should|can|can't|could|might|may|must|does"
    r"|doesn't|did|looks?|seems?|resists?|outspeeds?|needs?|threatens?|moves|took|takes|used|hits|see|think|expect"
    r"|stays|gets|goes|dies|wants?|know|holds?|lost|runs|ends|lasts|makes|matters)\b.*"
    rf"|(?:we|they|it|i|you|both|nothing|neither|its|their|{FOE}) .+"
)

# Facts that the simulator can check.
_ATTACK = r"(?:(?:my|your|our) )?(?P<attack><\w+>|[a-z]+)(?: moves| attacks)?"
_FOES = rf"(?P<foes>{FOE}|both(?: foes| of them)?|they(?: both)?|them(?: both)?)"
_ONE = rf"{FOE}|i|me|you|[ⓈⓅ]"
_FARES = "(?P<fact>super.?effective|neutral|resisted|not very effective)"
MATCHUPS = [
    re.compile(rf"{_LEAD}{_ATTACK} (?:is|hits) (?:only )?{_FARES} (?:on|against|into|by) {_FOES}"),
    re.compile(rf"{_LEAD}{_FOES} (?:is |are )?(?:4x |doubly )?(?P<fact>resists?|immune to|weak to) {_ATTACK}"),
]
SPEED = re.compile(
    rf"{_LEAD}(?P<one>{_ONE}) (?:(?:am|is|are) (?P<word>faster|slower) than|outspeeds?) (?P<other>{_ONE}|{_FOES})"
)
