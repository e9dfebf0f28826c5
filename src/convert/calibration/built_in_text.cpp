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
debuted at number 12 and sold 85,000 copies in the United States. The lead single, a
slow ballad built on piano and strings, was certified gold in Australia. In a 2011 interview, the singer described the tour as
the most difficult of her career: "We were broke, and nobody was speaking to anybody." The group split up soon afterwards.)~"),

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

document(R"~(When the king died in 1327, the treasury was empty and the barons were divided. His widow, acting as regent, borrowed from
Italian bankers against the tax on wool, a bargain that the merchants bitterly resented. Plague reached the ports twenty years
later, and killed perhaps a third of the population. Labour became scarce and wages rose, despite a series of laws intended to
hold them down; many villages were abandoned, and their fields turned over to sheep. Whether this hastened the end of serfdom
or merely coincided with it remains, in the words of one survey, "an open question". The army, numbering perhaps 40,000 men, crossed the river in the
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

document(R"~(Helen Okafor (born 3 May 1974) is a Nigerian economist and former minister of transport. After studying in Lagos, she
joined the central bank, and from 2002 to 2006 led its inquiry into rural lending. Her book on the subject was described by
one reviewer as "patient, angry and entirely convincing". She has since taught at several universities.

HMS Valorous was one of four armoured cruisers laid down in 1899. She displaced 9,800 long tons, carried fourteen 6-inch
guns and had a top speed of 23 knots. Assigned to the Mediterranean Fleet, she escorted convoys until she was torpedoed by a
German submarine in November 1916, with the loss of 212 officers and ratings.

State Route 48 is a highway that runs 31 miles from the county line to an interchange with Interstate 70. It was paved in
1928, and widened to four lanes after the opening of the airport.)~"),

document(R"~(#!/usr/bin/env python3
"""Fit a small classifier and report its accuracy."""
import json
import sys
from pathlib import Path

import pandas as pd
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split


def evaluate(model, features, labels, batch_size=256):
    correct = 0
    for start in range(0, len(labels), batch_size):
        predicted = model.predict(features[start:start + batch_size])
        correct += int((predicted == labels[start:start + batch_size]).sum())
    return correct / max(1, len(labels))


def main(argv):
    options = json.loads(Path(argv[1]).read_text(encoding='utf-8'))
    frame = pd.read_csv(options['path']).dropna()
    x_train, x_val, y_train, y_val = train_test_split(
        frame.drop(columns=['label']), frame['label'], test_size=0.2, random_state=42)
    model = SGDClassifier(loss='log_loss', alpha=options.get('alpha', 0.0001))
    for step in range(options['steps']):
        model.partial_fit(x_train, y_train, classes=[0, 1])
        if step % 10 == 0:
            print('step {:4d}  accuracy {:.3f}'.format(step, evaluate(model, x_val, y_val)))


if __name__ == '__main__':
    sys.exit(main(sys.argv)))~"),

exchange({R"~(Tu es un assistant utile.)~",
R"~(Ma fille de six ans ne veut plus aller à l'école. Comment réagir ?)~",
R"~(Essayez d'abord de comprendre ce qui l'inquiète, sans la presser. Parlez-en ensuite avec sa maîtresse, qui aura
peut-être remarqué une dispute ou une difficulté.)~",
R"~(Meu computador desliga sozinho quando estou jogando. O que pode ser?)~",
R"~(Provavelmente ele está esquentando demais. Limpe as ventoinhas, verifique a temperatura do processador e, se o problema
continuar, teste outra fonte de alimentação.)~",
R"~(Vorrei cambiare lavoro, ma ho paura di sbagliare.)~",
R"~(È comprensibile. Prima di dare le dimissioni, metti da parte qualche risparmio e parla con chi svolge già quel mestiere.)~"}),

document(R"~(Photosynthesis takes place in chloroplasts, where light splits water and the energy released is stored as sugar. The
enzyme that fixes carbon dioxide is remarkably slow, and plants compensate by making enormous quantities of it. In hot, dry
regions, some grasses have evolved a pump that concentrates the gas.

Coarse rock forms when magma cools deep beneath the surface. Over millions of years, erosion strips away the overlying
sediment, and glaciers carve the exposed rock into steep valleys. A star ten times as massive as the Sun burns its hydrogen
far more quickly, and its iron core eventually collapses.

The patient, a 67-year-old man with type 2 diabetes, presented with chest pain and shortness of breath. He was given aspirin
(300 mg) and admitted for observation. The court held that the statute did not apply retroactively, and the defendant's
appeal was dismissed. Parliament amended the law the following year, despite opposition from the bishops.)~"),

document(R"~(/*
 * Licensed under the terms in the file LICENSE.
 */
#include <iostream>
#include <memory>
#include <vector>

namespace geo {

struct Mesh : public Shape {
  Mesh(int64_t rows, int64_t cols) : Shape("mesh"), heights(rows * cols, 0.0f) {}

  // Returns nullptr if the ray misses.
  std::shared_ptr<Hit> intersect(const Ray& ray, double max_distance) const override {
    for (const auto& face : faces) {
      auto t = face.plane().distance(ray.origin, ray.direction);
      if (t > 0 && t < max_distance) return std::make_shared<Hit>(t, face.normal());
    }
    std::cout << "no hit after " << faces.size() << " faces" << std::endl;
    return nullptr;
  }

  std::vector<float> heights;
};

}  // namespace geo

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	user, err := s.store.Find(r.Context(), r.URL.Query().Get("id"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	json.NewEncoder(w).Encode(user)
})~"),

exchange({R"~(请用用户的语言回答。)~",
R"~(下周要在公司做报告，我应该怎么准备？)~",
R"~(先想清楚听众最关心什么，把结论放在开头。每页只讲一个重点，多用图表，少写文字。最后找同事练习两遍，注意控制时间。)~",
R"~(初めて一人暮らしをします。何から買えばいいでしょうか。)~",
R"~(まずは布団とカーテン、それから冷蔵庫が必要です。ほかの家具は、実際に生活してみてから少しずつそろえると無駄がありません。)~",
R"~(У меня сломалась стиральная машина, она не сливает воду.)~",
R"~(Отключите её от сети и проверьте фильтр внизу корпуса. Если он чистый, скорее всего, придётся вызвать мастера.)~"}),

document(R"~(Cheese has been made in the valley since at least the fourteenth century, when it was accepted as payment of rent. The
milk is warmed in copper vats, and the curd is cut, pressed and rubbed with salt; each wheel is then turned by hand for up to
eighteen months. Although production nearly ceased after the war, it was revived by a cooperative of eleven farms. The local
dialect, which is closely related to those spoken across the border, has no written standard and is rarely taught. Its verbs
distinguish events that the speaker witnessed from those merely reported, a feature that linguists have attributed to contact
with traders. A festival is held every August, with processions, wrestling and music played on a kind of bagpipe.

The temple was dedicated to a goddess of the harvest, whose cult spread throughout the kingdom. Excavations have uncovered
pottery, bronze coins and the remains of a wooden palisade, suggesting that the hill was occupied continuously from the Iron
Age until the Norman conquest.)~"),

document(R"~(class Layer:
    """A dense layer with optional dropout.

    Args:
        n_in (int): size of each input sample
        n_out (int): size of each output sample
    """

    def __init__(self, n_in, n_out, rate=0.5, seed=None):
        self.rng = np.random.default_rng(seed)
        self.weight = self.rng.normal(0, n_in ** -0.5, size=(n_in, n_out))
        self.bias = np.zeros(n_out)
        self.rate = rate

    def __call__(self, inputs, training=False):
        hidden = np.maximum(inputs @ self.weight + self.bias, 0)
        if training:
            hidden *= self.rng.random(hidden.shape) > self.rate  # TODO: rescale
        return hidden


@pytest.mark.parametrize("shape", [(1, 4), (16, 4)])
def test_output_shape(shape):
    assert Layer(4, 3)(np.ones(shape)).shape == (shape[0], 3)


@click.command()
@click.option("--output", "-o", default="report.txt", help="where to write the results")
@click.option("--verbose", is_flag=True, help="print progress while running")
def cli(output, verbose):
    with open(output, "w") as f:
        f.write("\n".join(str(row) for row in load_rows() if row is not None)))~"),

document(R"~(honestly i wasnt expecting much for $40 , but these headphones are great . battery lasts all week !! only complaint is
the case , which cracked after a month ... 4 / 5 would buy again

From: Priya Nair <priya@example.com>
Subject: RE: Q3 budget -- action needed by Friday

Hi all, attached is the revised forecast. Could you confirm your team's numbers before we meet? Thanks, Priya

CHAPTER IV.

It was not until the candles had been lighted that Mr. Harcourt, who had sat some time in silence, begged leave to observe
that he had never in his life been so ill used; whereupon the whole company fell to disputing.

Contents [edit]
1 History
1.1 Early years (1890 – 1914)
2 Reception
3 See also
References: Smith, J. A., & Lee, K. (2019). Sleep and memory. Journal of Cognition, 12(4), pp. 331–348.)~"),

exchange({R"~(Antworte kurz.)~",
R"~(Unsere Heizung wird nicht richtig warm. Was sollen wir tun?)~",
R"~(Entlüftet zunächst die Heizkörper und schaut nach, ob der Wasserdruck stimmt. Bleibt es kalt, sollte sich ein Fachmann
die Pumpe ansehen.)~",
R"~(¿Cuál es la diferencia entre un virus y una bacteria?)~",
R"~(Las bacterias son células capaces de vivir por sí mismas, mientras que los virus necesitan entrar en otra célula para
reproducirse. Por eso los antibióticos no sirven contra la gripe.)~",
R"~(Wat kan ik dit weekend met de kinderen doen als het regent?)~",
R"~(Je kunt samen koekjes bakken, naar het zwembad gaan of een museum bezoeken.)~"}),

document(R"~(The episode was written by the show's creator and first aired on NBC on October 7, 1999, when it was watched by 11.2
million viewers. In it, the detectives investigate a disappearance in a small mining town, while Carter struggles to tell his
wife the truth. Filming took place in Vancouver, and the producers later admitted that the ending had been rewritten twice.

He signed with the club as a teenager and made his league debut against Leeds, but a knee injury kept him out for most of the
following season. In 312 appearances he scored 47 goals, and was named captain before retiring to become a manager.

At dawn the 2nd Battalion attacked the ridge under heavy artillery fire. Casualties were severe, and by noon the brigade had
been ordered to dig in and await reinforcements. The senator, a Democrat, won re-election with 54 percent of the vote, having
campaigned against the treaty and for higher tariffs.)~"),

exchange({R"~(You are a helpful assistant.)~",
R"~(A bag has 5 red and 3 blue balls. Two are drawn. What is the chance that both are red?)~",
R"~(Let me think. The first is red with probability 5/8. Wait, are they replaced? The question doesn't say so, so I'll
assume not. Then 4 of the remaining 7 are red, and P = (5/8) × (4/7) = 20/56.

**Answer:** $\boxed{5/14}$, or about 35.7%.)~",
R"~(Now a bash loop that compresses every log older than a week.)~",
R"~(```bash
set -euo pipefail
find "${LOG_DIR:-/var/log/app}" -name '*.log' -mtime +7 | while read -r file; do
  gzip -9 "$file" || echo "failed: $file" >&2
done
```)~"}),
  };
  // clang-format on
}

}  // namespace waste::convert
