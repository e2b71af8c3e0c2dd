SELECT {% if true %} id {% else %} email {% endif %} FROM seen.people
