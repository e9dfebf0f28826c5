#include "convert/calibration/built_in_text.hpp"

#include <initializer_list>

namespace waste::convert {
namespace {

Conversation document(const char* text) { return {.messages = {{"user", text}}}; }

/// A system message, and then the user and the assistant by turns.
Conversation exchange(std::initializer_list<const char*> turns) {
  Conversation conversation;
  conversation.wants_reply = false;
  for (const char* text : turns) {
    const std::size_t turn = conversation.messages.size();
    conversation.messages.push_back({turn == 0 ? "system" : turn % 2 == 1 ? "user" : "assistant", text});
  }
  return conversation;
}

struct ToolUse {
  const char *name, *description, *parameters, *question, *arguments, *result, *answer;
};

Conversation tool_use(const ToolUse& use) {
  Conversation conversation = exchange({"Use the tools where they help.", use.question, ""});
  conversation.tools.push_back({use.name, use.description, use.parameters});
  conversation.messages.back().calls.push_back({"call00001", use.name, use.arguments});
  conversation.messages.push_back({"tool", use.result});
  conversation.messages.back().call_id = "call00001";
  conversation.messages.push_back({"assistant", use.answer});
  return conversation;
}

}  // namespace

// The people, places and figures are invented.
std::vector<Conversation> built_in_text() {
  // clang-format off
  return {
document(R"~(The harbour at Port Ellery was begun in 1847, after a winter in which eleven vessels were lost on the bar. Its engineer,
Thomas Reid (1802–1871), had previously worked on canals in the north of England, and his design was criticised at the
time as "extravagant and needlessly slow". The eastern breakwater, 640 metres (2,100 ft) long, was completed six years
later. By the end of the century the town's population had risen to 18,400, and coal accounted for more than half of its
exports. During the Second World War the docks were used by the Royal Navy as a base for minesweepers, and were bombed
twice in March 1941. Trade declined in the 1960s, and the railway closed in 1972. The site was designated a conservation
area by the county council, which now operates a museum in the former customs house.)~"),

exchange({R"~(You are a careful programmer.)~",
R"~(Write a Python function that merges overlapping intervals, and say how fast it is.)~",
R"~(Sort by start, then extend the last interval while the next one overlaps it:

```python
def merge(intervals: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return disjoint intervals that cover the same points."""
    merged = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


if __name__ == "__main__":
    print(merge([(8, 10), (1, 3), (2, 6)]))  # [(1, 6), (8, 10)]
```

Sorting dominates, so it takes **O(n log n)** time.)~"}),

exchange({R"~(你是一个乐于助人的助手。)~",
R"~(请简单介绍一下通货膨胀，以及它对普通家庭有什么影响。)~",
R"~(通货膨胀是指一段时间内商品和服务的价格普遍上涨，同样的钱能买到的东西变少了。它的影响主要有三个方面：

1. 生活成本增加，尤其是食品、房租和交通。
2. 如果银行利率低于物价涨幅，存款的实际价值就会下降。
3. 已经借了固定利率贷款的人，还款压力反而可能减轻。

因此，建议先记录每月的开支，再根据自己的情况制定计划。)~",
R"~(谢谢！那政府一般怎么应对？)~",
R"~(中央银行通常会提高利率，让企业和个人减少借贷，不过这需要几个月才能见效。)~"}),

exchange({R"~(Reason step by step.)~",
R"~(A train covers 210 km in 2.5 hours, then 90 km at 60 km/h. What is its average speed? Also solve 2x^2 - 7x + 3 = 0.)~",
R"~(The second part takes $90 / 60 = 1.5$ hours, so the whole journey is 300 km in 4 hours, and the average is
$\frac{300}{4} = 75$ km/h.

For the equation, the discriminant is $b^2 - 4ac = 49 - 24 = 25$. Therefore
\[ x = \frac{7 \pm \sqrt{25}}{4}, \]
which gives $x = 3$ or $x = \tfrac{1}{2}$. Check: $2 \cdot 9 - 21 + 3 = 0$, as required.)~"}),

exchange({R"~(Responde con claridad.)~",
R"~(Mañana tengo una entrevista de trabajo y estoy muy nerviosa. ¿Algún consejo?)~",
R"~(Es normal sentirse así. Esta noche lee de nuevo la oferta y prepara dos o tres ejemplos de problemas que hayas
resuelto. Llega con diez minutos de antelación, habla despacio y, si no entiendes una pregunta, pide que te la repitan.
Al final puedes preguntar cómo es el equipo y cuáles serían tus primeras tareas. ¡Mucha suerte!)~",
R"~(Und wie schreibe ich danach eine kurze Dankesmail auf Deutsch?)~",
R"~(Sehr geehrte Frau Keller, vielen Dank für das freundliche Gespräch am gestrigen Vormittag. Ich habe einen guten
Eindruck von Ihrem Unternehmen gewonnen und würde mich sehr freuen, bald von Ihnen zu hören. Falls Sie noch weitere
Unterlagen benötigen, schicke ich sie Ihnen gerne zu. Mit freundlichen Grüßen)~"}),

tool_use({R"~(get_forecast)~",
R"~(Gives the weather for a city.)~",
R"~({"type":"object","properties":{"city":{"type":"string"},"days":{"type":"integer"}},"required":["city"]})~",
R"~(Do I need an umbrella in Lisbon this weekend?)~",
R"~({"city": "Lisbon", "days": 3})~",
R"~({"saturday": {"rain_mm": 0, "high_c": 21}, "sunday": {"rain_mm": 7.5, "high_c": 17}})~",
R"~(Saturday will be dry and mild, but take one on Sunday, when about 8 mm of rain is expected.)~"}),

document(R"~(// A bounded queue for several producers.
#include <condition_variable>
#include <deque>

template <typename T>
class Queue {
 public:
  explicit Queue(size_t limit) : limit_(limit) {}

  bool push(T value) {
    std::unique_lock<std::mutex> lock(mutex_);
    not_full_.wait(lock, [this] { return closed_ || items_.size() < limit_; });
    if (closed_) return false;
    items_.push_back(std::move(value));
    return true;
  }
};

static int parse_header(const uint8_t *buf, size_t len, struct header *out) {
    if (buf == NULL || len < 8) {
        fprintf(stderr, "short packet: %zu bytes\n", len);
        return -EINVAL;
    }
    for (int i = 0; i < 4; i++) out->id |= (uint32_t)buf[i] << (8 * i);
    return 0;
})~"),

document(R"~(She had not meant to stay so long. By the time Marta found her coat, the last bus had gone and the street was shining
with rain.

"You could take the sofa," her brother said. He didn't look up from the dishes.

"And listen to you snore? No, thank you."

He laughed, but it was the old laugh, the one he used when their father was in the room, and she stopped with one arm in
her sleeve. On the table lay the letter that neither of them had mentioned all evening. Somewhere below, a door slammed; a
dog began to bark and thought better of it.

"Daniel," she said quietly. "How much do you owe them?"

For a while there was only the sound of the tap. Then he dried his hands, very slowly, and told her everything.)~"),

exchange({R"~(丁寧に答えてください。)~",
R"~(京都へ二日間の旅行に行く予定です。おすすめを教えてください。)~",
R"~(一日目は朝早く清水寺を訪れ、午後は祇園の町を歩くのがおすすめです。二日目は嵐山へ行き、竹林や川の景色を楽しんでみてはいかがでしょうか。観光シーズンはバスがとても混雑するので、電車を利用すると便利です。)~",
R"~(서울에서 가는 친구에게도 한국어로 짧게 설명해 주세요.)~",
R"~(첫째 날에는 오래된 절과 거리를 구경하고, 둘째 날에는 대나무 숲에 갈 예정입니다. 많이 걸어야 하니까 편한 신발을 준비하세요.)~"}),

document(R"~(Northern Lights is the third studio album by the Canadian band Low Meadow, released on 14 September 2004. It was recorded
in Montreal over five weeks, following the departure of the group's original drummer. The album received generally
positive reviews from critics, who praised its songwriting, although some felt that the second half was too long. It
debuted at number 12 and sold 85,000 copies in the United States. The singer, Anna Whitlock, later appeared in a
television series and in two films, one of which she also directed. In a 2011 interview, she described the period as the
most difficult of her career: "We were broke, and nobody was speaking to anybody." That year she starred in a play in
London, for which she was nominated for an award as best supporting actress.)~"),

exchange({R"~(Réponds de façon concise.)~",
R"~(Pourquoi la Révolution industrielle a-t-elle commencé en Angleterre ?)~",
R"~(Plusieurs facteurs se sont combinés. Le pays disposait de charbon facile à extraire, les salaires y étaient élevés, ce
qui rendait les machines rentables, et le commerce maritime fournissait à la fois des capitaux et des débouchés. Les
historiens discutent encore de l'importance de chacun.)~",
R"~(Puoi dirlo anche in italiano e in portoghese?)~",
R"~(Certo. Il paese aveva molto carbone, il lavoro costava caro e le banche erano disposte a finanziare le nuove
fabbriche, che crescevano soprattutto nelle città del nord.

Em português: o país tinha muito carvão, a mão de obra era cara e não faltava dinheiro para investir. Por isso, as
invenções foram adotadas mais depressa do que nos países vizinhos.)~"}),

document(R"~(import logging
import os
from dataclasses import dataclass

import numpy as np

logger = logging.getLogger(__name__)


@dataclass
class Config:
    data_dir: str = os.environ.get("DATA_DIR", "./data")
    window: int = 32
    threshold: float = 1e-3


class Detector(Base):
    def __init__(self, config, name=None):
        super().__init__(name=name)
        self.config = config
        self.history = {}

    def update(self, key, values):
        try:
            x = np.asarray(values, dtype=np.float32).reshape(-1, self.config.window)
        except ValueError as e:
            raise RuntimeError(f"bad input for {key!r}") from e
        score = np.abs(x - x.mean(axis=0)).max()
        logger.info("%s: %.4f", key, score)
        self.history.setdefault(key, []).append(score)
        return score > self.config.threshold)~"),

exchange({R"~(You explain science to curious adults.)~",
R"~(How do vaccines work, and why do some need boosters?)~",
R"~(A vaccine shows your immune system a harmless piece of a germ, such as a protein from its surface. Two things follow:

- **B cells** learn to make antibodies that bind to that protein.
- **T cells** learn to recognise and destroy infected cells.

Some of these become memory cells, which respond within days rather than weeks. Boosters are needed when antibody levels
fall over time, or when the virus mutates so much that the old antibodies no longer fit, as influenza does.)~",
R"~(I'm on medication. Is it safe for me?)~",
R"~(I can't tell without knowing more, so please ask your doctor or pharmacist, especially if it suppresses your immune system.)~"}),

exchange({R"~(Отвечай по-русски.)~",
R"~(Посоветуй, как быстрее выучить иностранный язык.)~",
R"~(Занимайтесь каждый день хотя бы по двадцать минут: это полезнее, чем один длинный урок в неделю. Сначала выучите самые
частые слова, затем читайте простые книги и слушайте новости. Главное — не бойтесь ошибок и как можно раньше начинайте
говорить с людьми.)~",
R"~(ما هي أفضل طريقة لحفظ الكلمات الجديدة؟)~",
R"~(اكتب كل كلمة في جملة قصيرة، ثم راجعها بعد يوم وبعد أسبوع.)~",
R"~(धन्यवाद, क्या यह बच्चों के लिए भी ठीक है?)~",
R"~(हाँ, बच्चे खेल और कहानियों से जल्दी सीखते हैं।)~"}),

document(R"~(Theorem 3.2. Let $f : [a, b] \to \mathbb{R}$ be continuous. Then $f$ is bounded.

Proof. Suppose not. Then for each $n \geq 1$ there is an $x_n$ with $|f(x_n)| > n$. Since the interval is compact, some
subsequence converges to a point $c$, and by continuity $\lim_{k \to \infty} f(x_{n_k}) = f(c)$, a contradiction.

We estimated the model by least squares on 1,264 observations. As Table 2 shows, the effect of temperature was
significant (β = 0.37, 95% CI 0.21–0.53, p < 0.001), whereas that of soil moisture was not. These results are consistent
with earlier studies, and suggest that the species' range will shift northwards as the climate warms.)~"),

document(R"~(export async function loadOrders(userId: string, page = 1): Promise<Order[]> {
  const response = await fetch(`/api/v2/users/${userId}/orders?page=${page}`);
  if (!response.ok) throw new Error("Request failed: " + response.status);
  const { items } = await response.json();
  return items.filter((item) => item.total > 0);
}

<div class="card"><a href="https://example.com/help">Need help?</a></div>

SELECT c.name, SUM(o.total) AS spent FROM customers c JOIN orders o ON o.customer_id = c.id
WHERE o.created_at >= '2023-01-01' GROUP BY c.name ORDER BY spent DESC LIMIT 10;

fn longest(words: &[String]) -> Option<&str> {
    words.iter().map(|w| w.as_str()).max_by_key(|w| w.len())
}

public static void main(String[] args) throws IOException {
    List<String> lines = Files.readAllLines(Paths.get(args[0]));
    System.out.println(lines.size());
})~"),

document(R"~(When the emperor died in 762, the provinces were already in revolt. His successor, then nineteen years old, relied on a
chancellor whom later historians blamed for nearly every misfortune of the reign. Little is known of the poet's early life.
He failed the examinations twice, held a minor post in the capital, and fled south with his family when the city fell. Most
of his surviving works date from these years of wandering; they describe famine, conscription and the deaths of friends in a
plain style that was not admired until the eleventh century. According to one scholar, his influence on the literature of
the following dynasties "can hardly be overstated". The army, numbering perhaps 40,000 men, crossed the river in the
spring, but was defeated near the northern pass and forced to withdraw.)~"),

tool_use({R"~(run_shell)~",
R"~(Runs a command.)~",
R"~({"type":"object","properties":{"command":{"type":"string"}}})~",
R"~(The tests fail since this morning. Can you find out why?)~",
R"~({"command": "cd /srv/app && git log -1 --oneline && pytest -x -q | tail -n 3"})~",
R"~(4f2c9ab Rename settings module
E   ModuleNotFoundError: No module named 'app.settings'
1 error in 0.42s)~",
R"~(The last commit renamed `app.settings`, but the tests still import the old name. Update the import and run them again.)~"}),

document(R"~(Die Stadt liegt am Ufer eines kleinen Flusses und wurde im 13. Jahrhundert erstmals urkundlich erwähnt. Heute leben dort
etwa 25.000 Menschen, von denen viele täglich zur Arbeit in die nahe Großstadt fahren.

El Gobierno anunció el martes un nuevo plan para mejorar el transporte público, aunque la oposición considera que las
medidas llegan demasiado tarde y no serán suficientes.

Nous sommes partis de bonne heure, avant que le soleil ne se lève, et nous n'avons rencontré personne sur le chemin.

随着互联网技术的发展，越来越多的学生选择在网上学习。研究人员发现，能否坚持下去，往往取决于有没有老师及时回答问题。

この会社は昨年、新しい工場を建設すると発表したが、計画はまだ進んでいない。

Wczoraj wieczorem długo rozmawialiśmy o planach na przyszły rok. Het is vandaag te koud om buiten te zitten. Yarın sabah
erkenden yola çıkacağız. Hôm nay tôi đi làm bằng xe đạp. Kami akan bertemu di stasiun besok pagi.)~"),

document(R"~(Shares in the company fell 6.4% on Thursday after it warned that profits would be lower than expected. "Customers are
simply spending less," the chief executive told reporters, adding that about 300 jobs were at risk. The government said
it was monitoring the situation.

In football, United came from behind to win 3–2, scoring twice in the last ten minutes of the season's opening game. The
coach refused to comment on the referee's decision.

A tropical storm that formed off the coast on August 9 strengthened overnight, with winds of 65 mph (105 km/h). Officials
ordered residents of low-lying areas to leave their homes, and several roads were closed by flooding.)~"),

exchange({R"~(Be friendly and brief.)~",
R"~(hey, i've got eggs, rice and half an onion. what can i make? also pls fix this: "Me and him goes to the store yesterday")~",
R"~(Fried rice! 🍳

1. Chop the onion and fry it in a little oil for 3 minutes.
2. Add the cooked rice and stir until it's hot.
3. Push it aside, scramble two eggs, then mix and season to taste.

And your sentence should read: "He and I went to the store yesterday.")~",
R"~(Summarize that as JSON.)~",
R"~({"dish": "fried rice", "minutes": 10, "ingredients": ["eggs", "rice", "onion"], "vegetarian": true})~"}),

document(R"~(## Installation

The server requires version 3.9 or later. To build it from source, run:

    $ git clone https://example.org/tools/relay.git
    $ make -j4 && sudo make install

| Option | Default | Description |
|---|---|---|
| `timeout` | 30 | Seconds to wait before a connection is closed |

```yaml
services:
  web:
    image: relay:1.4.2
    ports: ["8080:80"]
```

Subject to the terms of this Agreement, either party may terminate it by giving thirty (30) days' written notice. Neither
party shall be liable for any indirect loss, including loss of revenue, arising out of or in connection with the Services.)~"),

exchange({R"~(Du bist ein geduldiger Lehrer.)~",
R"~(Ich verstehe nicht, wie Zinseszins funktioniert. Kannst du es mir erklären?)~",
R"~(Gern! Wenn du 1000 Euro zu fünf Prozent anlegst, hast du nach einem Jahr 1050 Euro. Im zweiten Jahr bekommst du die
Zinsen nicht nur auf dein ursprüngliches Geld, sondern auch auf die 50 Euro. Deshalb wächst der Betrag immer schneller, je
länger du wartest.)~",
R"~(¿Y si quiero explicárselo a mi hijo de ocho años?)~",
R"~(Dile que es como una bola de nieve que baja por la montaña: cuanto más grande se hace, más nieve recoge en cada vuelta.
También podéis probarlo juntos con una hucha y unas monedas durante varias semanas.)~"}),

document(R"~(Is it ever right to break a promise? Most of us think so, yet we find it hard to say when. One tradition holds that only
consequences matter; another replies that a promise which binds only when it is convenient is no promise at all. I used
to side with the first, until I had children and noticed how exactly they remember what they were told.

The adult bird is about 14 cm long, with brown upperparts and a pale throat. It breeds in open woodland across Europe and
western Asia, and feeds mainly on insects. The female lays four to six eggs, which hatch after thirteen days. The church,
which stands on a hill to the west of the village, has a nave of three bays and a tower that was rebuilt in 1620. The
game's story follows a young soldier, whom the player controls in a series of missions.)~"),
  };
  // clang-format on
}

}  // namespace waste::convert
